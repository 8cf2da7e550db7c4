"""Importing and exporting a tenant as one YAML file."""

from hub.services.tenant_file.exporter import export_tenant_file
from hub.services.tenant_file.importer import apply_tenant_file

__all__ = ["apply_tenant_file", "export_tenant_file"]
