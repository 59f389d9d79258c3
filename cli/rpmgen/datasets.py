"""`rpmgen list` and `rpmgen download`."""

from pathlib import Path

import click

from ..common import PATH, json_option, print_json, print_table

catalog_option = click.option("--catalog", type=PATH, help="A TOML file that describes your own datasets.")
data_dir_option = click.option(
    "--data-dir", type=PATH, help="Where downloads go.  [default: $RPMGEN_DATA_DIR, or the user's cache folder]"
)

IMPORTED = """
PGM and RAVEN are imported from files that you fetch yourself:
  PGM    With a Google login, copy gs://ravens-matrices/neutral.tar.gz or another regime (40 to 51 GB each, for
         non-commercial research only). Then: rpmgen import pgm neutral.tar.gz --out pgm.zarr
  RAVEN  Get RAVEN, I-RAVEN or RAVEN-FAIR from its authors, as a folder or a zip.
         Then: rpmgen import raven PATH --out raven.zarr"""


@click.command("list", short_help="List the datasets, and which are on disk.")
@catalog_option
@data_dir_option
@json_option
def list_datasets(catalog: Path | None, data_dir: Path | None, as_json: bool) -> None:
    """List the datasets, their size and licence, and whether they are on disk.

    \b
    Example:
      rpmgen list --catalog my-data.toml
    """
    from rpmgen import sources

    datasets = sources.list_datasets(catalog, data_dir)
    if as_json:
        print_json(datasets)
        return
    rows = [["NAME", "COMBINATIONS", "FILE", "LICENCE", "STATUS", "DESCRIPTION"]]
    for dataset in datasets:
        images = f"{dataset.images:,}" if dataset.images else "-"
        unsized = "unknown" if dataset.status == "not downloaded" else "-"
        size = f"{dataset.bytes / 1e6:,.1f} MB" if dataset.bytes else unsized
        rows.append([dataset.name, images, size, dataset.licence or "-", dataset.status, dataset.description])
    print_table(rows)
    click.echo(IMPORTED)


@click.command(short_help="Download and check a dataset's file.")
@click.argument("name")
@catalog_option
@data_dir_option
def download(name: str, catalog: Path | None, data_dir: Path | None) -> None:
    """Download and check a dataset's file, and print its path. A broken download carries on where it stopped.

    \b
    Example:
      rpmgen download shapes3d --data-dir data
    """
    from rpmgen import sources

    click.echo(sources.download(name, catalog=catalog, data_dir=data_dir))
