import pytest

pytest.register_assert_rewrite("tests.contracts.error_contract", "tests.support.provider_helpers")
