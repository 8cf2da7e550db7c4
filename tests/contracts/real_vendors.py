"""Cases for the real vendors whose keys are in the environment.

docs/development/provider-tests.md lists the variables.
"""

import json
import os

from hub.config.model_deprecations import find_model_shutdown


def get_contract_variable(*words):
    return os.environ.get("_".join(["CONTRACT", *words]).upper(), "")


def get_real_secrets(provider_class):
    info = provider_class.info
    secrets = {field.name: get_contract_variable(info.key, field.name) for field in info.credential_fields}
    return {name: secret for name, secret in secrets.items() if secret}


def get_real_url(provider_class):
    return get_contract_variable(provider_class.info.key, "url") or provider_class.info.default_url


def list_real_cases(cases):
    """Return a copy without a double of each case that has credentials, unless its model is shut down."""
    cases_by_name = {}
    for case in cases:
        provider_class = case.provider_class
        if not get_real_secrets(provider_class):
            continue
        overrides = json.loads(get_contract_variable(case.vendor, case.scope) or "{}")
        real_case = case._replace(double=None, config_fields={**case.config_fields, **overrides})
        shutdown = find_model_shutdown(provider_class, provider_class.resolve_model(real_case.build_config()))
        if not (shutdown and shutdown.is_past):
            cases_by_name[real_case.name] = real_case
    return list(cases_by_name.values())
