from tests.install.conftest import install  # noqa: F401
