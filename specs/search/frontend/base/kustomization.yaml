# A base is built only as a part of the overlays that include it.
resources: [site.yaml]
