"""A Service that a Website takes over keeps the name of its port. Pure.

kube-proxy matches a Service's port to its endpoints by name. After a rename it refuses connections for about
a second, until it has read the new EndpointSlices. An Ingress may also refer to the old name.
"""

from gitops_ctl.apply import ownership
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Object
from gitops_ctl.render.website import PORT_NAME


def with_kept_port_name(service: Object, live: Object | None) -> Object:
    """The rendered Service, with the name that its port had before the Website. A patched name wins."""
    if live is None or not (ports := service["spec"].get("ports")):
        return service
    port, *others = ports
    if ownership.controller_of(live):
        name = well_known.annotation(live, well_known.PORT_NAME)
    else:
        same = (each for each in live["spec"].get("ports", ()) if _address(each) == _address(port))
        name = next((each.get("name", "") for each in same), None)
    # Among several ports, each needs a name of its own.
    is_usable = not others or (name and all(each.get("name") != name for each in others))
    if name in (None, PORT_NAME) or port.get("name") != PORT_NAME or not is_usable:
        return service
    kept = {field: value for field, value in port.items() if field != "name"} | (
        {"name": name} if name else {}
    )
    service = {**service, "spec": {**service["spec"], "ports": [kept, *others]}}
    return well_known.annotated(service, {well_known.PORT_NAME: name or ""})


def _address(port: Object) -> tuple[object, object]:
    return port.get("port"), port.get("protocol", "TCP")
