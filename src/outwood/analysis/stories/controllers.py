"""The outside domains that could be one intruder's. Sharing a popular one, or the site's own, says nothing."""

import polars as pl

from outwood.analysis.behaviours.site import Site
from outwood.logs.entities import world
from outwood.logs.entities.domains import registered

PUBLIC_NAME = r"\.[a-z][a-z\d-]+$"
PRIVATE_NAME = r"\.(?:local|localdomain|lan|corp|home|internal|intranet|arpa)$"


def rare_domains(names: pl.Series, site: Site) -> pl.DataFrame:
    """The `domain` of each `destination` that has such a one. A name that a service lends is a domain of its own."""
    name = pl.col("name")
    names = names.unique().drop_nulls()
    names = names.filter(names.str.contains(PUBLIC_NAME) & ~names.str.contains(PRIVATE_NAME))
    if names.is_empty():
        return pl.DataFrame(schema={"destination": pl.String, "domain": pl.String})
    rare = world.of_names(names).filter(pl.col("fame") == 0)
    spellings = site.network.machines.ties["spelling"]
    own = registered(spellings.filter(spellings.str.contains(PUBLIC_NAME)).unique())
    domain = pl.when("dynamic").then(name).otherwise(registered(rare["name"]))
    return rare.select(destination=name, domain=domain).filter(~pl.col("domain").is_in(own.drop_nulls().implode()))
