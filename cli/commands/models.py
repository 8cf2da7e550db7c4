"""`aihub models`: downloads the built-in models before their first use."""

from collections.abc import Sequence

import click
from rich.console import Console

from workers.models import downloads
from workers.models.on_demand.registry import ON_DEMAND_MODELS


def download_models(names: Sequence[str], *, multilingual: bool) -> None:
    """Download the default models, and download and convert the on-demand models in `names`."""
    if unknown_names := [name for name in names if name not in ON_DEMAND_MODELS]:
        raise click.UsageError(
            f"There is no large model named {unknown_names[0]}. Choose from: {', '.join(ON_DEMAND_MODELS)}."
        )
    files: tuple[downloads.ModelFile, ...] = downloads.DEFAULT_FILES
    if multilingual:
        files += downloads.MULTILINGUAL_FILES
    downloads.download_missing_files(files)
    for name in names:
        model = ON_DEMAND_MODELS[name]
        if model.directory.exists():
            continue
        with Console().status("") as status:
            model.download_and_convert(status.update)
        click.echo(f"{model.label} is ready.")
