from dataclasses import replace

import pytest

from gitops_ctl.api import website
from gitops_ctl.controllers.all_kinds import controller_of


@pytest.mark.parametrize("name", ["controller:Controller", "team_namespace:TeamNamespaces"])
def test_a_kind_must_name_a_complete_controller_of_its_own(name):
    with pytest.raises(TypeError, match="is not a complete Controller of Website"):
        controller_of(replace(website.KIND, controller=f"gitops_ctl.controllers.{name}"))
