"""The rule that hides other users' jobs, usage or reservations."""

from layout import OWN_RESERVATION, Site

from .rule import rule


@rule(chance=0.2)
def private_data(site: Site) -> str:
    kinds = site.pick(["jobs"], ["usage"], ["reservations"], ["jobs", "usage", "reservations"])
    if site.reservations.keys() - {OWN_RESERVATION} and "reservations" not in kinds:
        kinds.append("reservations")
    if "usage" in kinds and site.pick(True, False):
        kinds = [*kinds, "users", "accounts"]
    site.private += kinds
    return ",".join(kinds)
