"""Finding out where a daemon runs, from the Lease that it holds."""

from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.lease import LEASES, NAMESPACE, Lease


class LeaseReader(Lease):
    def __init__(self, client: Client, name: str) -> None:
        super().__init__(client, name, "reader", 0)

    async def host(self) -> str | None:
        """The host of the Lease's holder. Empty if nobody holds it, and None if RBAC hides it."""
        try:
            self._see(await self._client.get(LEASES.path(NAMESPACE, self.name)))
        except ApiError as error:
            if error.code != 403:
                raise
            return None
        if not (self.holder and self.holder_is_active()):
            return ""
        return self.holder.split()[:2][-1]  # the word after the role, or the only word
