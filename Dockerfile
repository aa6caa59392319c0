# The daemon's image: docker build --tag registry.example.com/gitops-ctl:0.2.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md gitops.yaml ./
COPY specs specs
COPY gitops_ctl gitops_ctl
RUN python -m venv /opt/gitops-ctl \
 && /opt/gitops-ctl/bin/pip install --no-cache-dir --constraint constraints.txt .
# helm, kustomize and sops are pinned builds from conda-forge. Only this step needs the library that fetches them.
RUN python -m venv /opt/fetch \
 && /opt/fetch/bin/pip install --no-cache-dir --no-compile --constraint constraints.txt '.[sandbox]' \
 && tools=$(/opt/fetch/bin/gitops-ctl sandbox tools) \
 && mv "$tools"/* /opt/gitops-ctl/bin/ \
 && rm -r /opt/fetch

FROM python:3.11-slim-bookworm
# tini reaps what git, ssh and a clean-up hook leave behind. ssh refuses a user that /etc/passwd lacks.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 gitops-ctl \
 && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-create-home --no-log-init gitops-ctl
COPY --from=build /opt/gitops-ctl /opt/gitops-ctl
# Nothing is written outside /tmp, so the root can be read-only.
ENV PATH=/opt/gitops-ctl/bin:$PATH HOME=/tmp PYTHONDONTWRITEBYTECODE=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "--", "gitops-ctl"]
CMD ["--help"]
