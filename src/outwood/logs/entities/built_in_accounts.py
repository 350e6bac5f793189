"""The accounts that every machine has. Their names are in lower case, as events give them."""

# Windows' own identities, and machines' accounts. Nobody can log on as one, or reset its password.
NOBODYS = r"(?:^|\\)(?:system|(?:local|network) ?service|anonymous logon|s-1-5-(?:18|19|20)|(?:dwm|umfd)-\d+|-)$|\$$"
SUPERUSERS = ("root", "administrator")
SUPERUSER = rf"^(?:{'|'.join(SUPERUSERS)})(?:@|$)"
# Each machine has its own account of such a name, so its use on one says little about the next.
ON_EVERY_MACHINE = (*SUPERUSERS, "admin", "ubuntu", "ec2-user", "www-data", "apache", "nginx")
