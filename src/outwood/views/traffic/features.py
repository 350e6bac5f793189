"""The features of a conversation. Each is an expression over its row."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from outwood import units
from outwood.entities import protocols
from outwood.views.feature import Feature, fact, ramp, shrunk
from outwood.views.history import CHANGED, HABITUAL, NEW
from outwood.views.traffic.conversations import INBOUND, INTERNAL, OUTBOUND
from outwood.views.traffic.terms import (
    ATTEMPTS,
    BEAT,
    BYTES,
    CARRIED,
    COUNT,
    HOUR,
    ICMP,
    LONGEST,
    MB,
    MINUTE,
    NET_SENT,
    ON_A_TIMER,
    PORT,
    REMOTE,
    SAMENESS,
    SERVER,
    TCP,
    UDP,
)  # fmt: skip

Row = Mapping[str, Any]
_FAILED, _ODD_PORT, _NEWNESS, _SERVICE = (pl.col(name) for name in ("failed", "unlisted_port", "newness", "service"))
_ALIKE = ((SAMENESS - 0.5) / 0.4).clip(0, 1)

# Keeping in touch


def _rhythm_phrase(row: Row) -> str:
    pace = f"{units.counted(row['check_ins'], 'check-in')} about {units.duration(row['period'])} apart"
    return f"{pace}, {'far ' * (row['surprise'] > 20)}too evenly for chance"


RHYTHM = Feature("rhythm", pl.col("surprise"), usual=4, large=100, phrase=_rhythm_phrase)
REPEATS = Feature(
    "like_requests", (pl.max_horizontal(CARRIED, "check_ins") * _ALIKE * (CARRIED > 0)), usual=5, large=300,
    phrase=lambda row: f"{units.counted(row['count'] + row['requests'], 'request')} of nearly one size",
)  # fmt: skip
# An operator at the keyboard turns an implant's sleep down to nothing, which leaves no gaps to compare.
POLLING = Feature(
    "seconds_polling", pl.col("check_ins") * _ALIKE * (1 - ramp(pl.col("period"), 2, 5)) * ATTEMPTS, usual=20, large=250,
    phrase="like requests in each of {value} seconds, without pause",
)  # fmt: skip
# UDP that gets no reply is often meant not to: syslog, flow exports, metrics.
_DUE = (TCP | (OUTBOUND & UDP & (_ODD_PORT | (PORT == protocols.DNS_PORT)))) & ~INBOUND & ~pl.col("broadcast")
RETRIES = Feature(
    "unanswered", _FAILED * ramp(_FAILED / COUNT, 0.1, 0.7) * ATTEMPTS * _DUE, usual=3, large=100,
    phrase=lambda row: f"{row['failed']:,} of {units.counted(row['count'], 'attempt')} went unanswered",
)  # fmt: skip
HELD = Feature(
    "longest_connection", LONGEST * (_FAILED < COUNT), usual=5 * MINUTE, large=6 * HOUR, unit=units.duration,
    phrase="one connection lasted {value}",
)  # fmt: skip
INTERACTIVE = fact(
    "remote_session",
    (TCP & PORT.is_in(list(protocols.REMOTE_SERVICES)) & ~INTERNAL) * ramp(HELD.value, 20 * MINUTE, 3 * HOUR),
    "it is a shell or a desktop across the border",
)
# One packet to an odd port is nothing. It takes some use to make it a service.
_IN_EARNEST = pl.max_horizontal(ramp(COUNT, 0.3, 10), ramp(LONGEST, 10, 5 * MINUTE), ramp(BYTES, 1e4, MB))
ODD_PORT = fact(
    "uncommon_port", (_ODD_PORT & ~INBOUND) * _IN_EARNEST * (1 - 0.5 * ramp(pl.col("port_users"), 2, 20)) * (1 - 0.25 * UDP),
    lambda row: f"an uncommon port, used by {units.counted(row['port_users'], 'host')} here",
)  # fmt: skip
_MISPLACED = pl.any_horizontal((_SERVICE == name) & ~PORT.is_in(ports) for name, ports in protocols.HOME_PORTS.items())
_DISGUISED = (
    TCP & PORT.is_in(protocols.WEB_PORTS) & _SERVICE.fill_null("none").is_in(["none"]) & pl.col("protocols_known")
    & (pl.col("one_sided") + pl.col("checksums") + pl.col("gapped") == 0) & ~pl.col("has_name")
)  # fmt: skip
WRONG_PORT = fact(
    "wrong_port",
    (OUTBOUND & ~pl.col("relayed")) * pl.max_horizontal(_MISPLACED, _DISGUISED * shrunk(CARRIED - pl.col("strays").clip(0, CARRIED), CARRIED, 0.5)),
    lambda row: f"{row['service'] if row['service'] not in (None, 'none') else 'no known protocol'} on port {row['port']}",
)  # fmt: skip
SELF_SIGNED = fact("self_signed_certificate", pl.col("self_signed") * OUTBOUND, "the certificate is self-signed")
_BARE = (OUTBOUND & ~pl.col("named") & ~ICMP) * ATTEMPTS
BARE_POSTS = fact("posts_to_address", pl.col("posts") * _BARE, "it posts to a bare address")
PROGRAM = fact("program_download", pl.col("downloads") * OUTBOUND, "a program was downloaded")
OWN_RESOLVER = fact("own_resolver", pl.col("bypass") * ramp(COUNT, 5, 100), "it goes round the network's resolver")
BARE = fact("bare_address", _BARE * pl.col("names_known").sqrt(), "no lookup or name explains the address")
OBSCURE = fact(
    "obscure_name", (pl.col("has_name") & (pl.col("fame") == 0)) * (0.7 + 0.3 * pl.col("dynamic")),
    lambda row: "the name is under dynamic DNS" if row["dynamic"] else "the name is in no list of popular sites",
)  # fmt: skip
# Honest software has no reason to hide its timer.
JITTER = fact("jitter", BEAT * (1 - ON_A_TIMER) * ramp(pl.col("period"), 3, 15), "the timer has jitter")
ODD_CLIENT = fact("rare_client", pl.col("odd_client"), "hardly any other host has this user agent or TLS fingerprint")
IS_NEW = fact("new", NEW, "the host had not done this before")

# What makes that innocent

_LOCAL = pl.col("local_clients")
# An intruder may hold a few hosts, and more of them in a large company. Software that the site chose is on many.
_FEW, _MANY = (_LOCAL / 10).clip(2, 8), (0.4 * _LOCAL).clip(4, 25)
_UNCHOSEN = (1 - 0.85 * _NEWNESS) * (1 - 0.8 * (_ODD_PORT & OUTBOUND))
_SERVERS_DO_IT = SERVER * ramp(pl.col("servers_alike"), 1.5, (0.4 * pl.col("servers")).clip(4, 25))
_TEAM_DOES_IT = HABITUAL * ~INBOUND * ramp(pl.col("hosts_alike"), 1.2, 8)
# A public server's callers have nothing in common, except for an uptime monitor's stations.
_OTHERS = (
    pl.when(INBOUND)
    .then(ON_A_TIMER * ramp(pl.col("timers_alike"), 1, 3))
    .otherwise(ramp(pl.col("hosts_alike"), _FEW, _MANY))
)
COMMON = fact(
    "hosts_alike", pl.max_horizontal(_OTHERS, 0.8 * _SERVERS_DO_IT, 0.8 * _TEAM_DOES_IT) * _UNCHOSEN,
    lambda row: f"about {units.counted(row['hosts_alike'], 'host')} here do the same",
)  # fmt: skip
SHARED = fact(
    "hosts_using_service", ~INBOUND * ramp(pl.col("clients"), _FEW, _MANY) * _UNCHOSEN,
    lambda row: f"this service is used by {units.counted(row['clients'], 'host')}",
)  # fmt: skip
FAMOUS = fact("popular", pl.col("fame"), "the destination is well known")
HOUSEKEEPING = fact("housekeeping", pl.col("housekeeping"), "it is name, time or discovery traffic")
# A private address that no other host knows may be no part of the site at all.
INSIDE = fact(
    "inside", INTERNAL * (1 - 0.4 * _ODD_PORT) * (0.5 + 0.5 * ramp(pl.col("callers"), 1, 4)), "both ends are inside"
)
FROM_OUTSIDE = fact(
    "from_outside", INBOUND * (1 - INTERACTIVE.value) * (1 - 0.8 * BEAT * _ALIKE * (CARRIED / COUNT) ** 2 * (1 - 0.5 * ON_A_TIMER) * ~PORT.is_in(protocols.LOGIN_PORTS)),
    "the caller is outside",
)  # fmt: skip
# Updaters, mail clients and link checks keep an unhurried timer, or keep to the clock day after day.
_UNHURRIED = pl.max_horizontal(
    ramp(pl.col("period"), 4 * MINUTE, 20 * MINUTE), ICMP, PORT.is_in(protocols.MAILBOX_PORTS), INTERNAL
)
SCHEDULED = fact(
    "plain_timer", ON_A_TIMER * BEAT * ~_ODD_PORT * pl.max_horizontal(0.7 * _UNHURRIED, HABITUAL, ramp(pl.col("timers_alike"), 1, 3) * (1 - _NEWNESS)),
    "it keeps a plain timer, as updaters do",
)  # fmt: skip
POLLS_MANY = fact("monitoring", INTERNAL * ramp(pl.col("hosts_polled"), 2, 6), "the source polls many inside hosts")
# A video player also fetches on a beat, but far more than a controller has to say.
STREAMING = fact(
    "streaming", ramp((pl.col("received") - pl.col("largest")) / (COUNT + pl.col("requests")), 0.05 * MB, 0.3 * MB) * ~_ODD_PORT,
    "each request fetches much",
)  # fmt: skip
PIECES = fact("keep_alive", 1 - ATTEMPTS, "these are pieces of one connection")
# A mail server retries for days before it gives up.
RELAYING = fact(
    "relaying", pl.col("on_behalf") * (1 - BEAT) * ~NEW + (SERVER & (PORT == protocols.MAIL_PORT)),
    "the source passes on others' traffic",
)  # fmt: skip
HABIT = fact("habit", HABITUAL, lambda row: f"it has done so on {units.counted(row['habit'], 'day')}")

# Floods

_BUSIEST, _PACKETS = pl.col("busiest_hour"), pl.col("packets")
CONNECTION_RATE = Feature(
    "connections_a_second", pl.col("connection_rate") * (_BUSIEST / 1000).clip(0, 1) ** 2, usual=4, large=25,
    phrase="{value} connection[s] a second (typical {typical})",
)  # fmt: skip
PACKET_RATE = Feature(
    "unanswered_packets_a_second",
    pl.col("packet_rate") * (1 - 10 * pl.col("replies") / _PACKETS.clip(1)).clip(0) * (_PACKETS / 10_000).clip(0, 1) ** 2,
    usual=100, large=700, phrase="{value} one-way packet[s] a second (typical {typical})",
)  # fmt: skip
CROWD = Feature(
    "simultaneous_conversations", pl.col("crowd") * pl.col("flooding"), usual=30, large=400,
    phrase="{value} empty conversation[s] began within ten seconds (typical {typical})",
)  # fmt: skip
ANSWERED = fact("carried_data", CARRIED / COUNT, "most connections carried data")
# A busy link is busy all day. A flood comes and goes.
ALL_DAY = fact(
    "all_day",
    pl.max_horizontal(ramp(COUNT / _BUSIEST, 2, 5), ramp(LONGEST, HOUR, 4 * HOUR), pl.col("housekeeping"), HABITUAL)
    * pl.max_horizontal(INTERNAL, CARRIED / COUNT) + pl.col("broadcast"),
    "it goes on all day",
)  # fmt: skip

# Logins

_LARGEST, _BULKY = pl.col("largest"), pl.col("bulky")
_TRIES = (CARRIED.cast(pl.Int64) - _BULKY).clip(0)
_TRY_BYTES = (BYTES - pl.max_horizontal("bulky_bytes", _LARGEST)) / (CARRIED.cast(pl.Int64) - _BULKY.clip(1)).clip(1)
_REFUSED = TCP * _TRIES * (1 - ramp(_TRY_BYTES, 10_000, 20_000)) * (1 - ramp(_BULKY / CARRIED.clip(1), 0.15, 0.5))
_FOR_PEOPLE = PORT.is_in(protocols.LOGIN_PORTS) | _SERVICE.is_in(protocols.LOGIN_SERVICES).fill_null(False)
# A developer's tools log in twenty times in an hour too, but no faster, and for most of the day.
LOGINS = Feature(
    "short_logins", _FOR_PEOPLE * pl.min_horizontal(_REFUSED, _BUSIEST * pl.when(INBOUND).then(6).otherwise(1.2)),
    usual=10, large=60, phrase=lambda row: f"{units.counted(row['carried'] - row['bulky'], 'short session')} at a login service",
)  # fmt: skip
# An application may log in to its database or directory this fast, but it does so all day.
PROGRAM_LOGINS = Feature(
    "like_logins",
    (PORT.is_in(protocols.PROGRAM_LOGIN_PORTS) & ~_FOR_PEOPLE) * pl.min_horizontal(_REFUSED, _BUSIEST) * _ALIKE
    * (1 - ~INBOUND * pl.max_horizontal(ramp(pl.col("hours"), 3, 12), HABITUAL)),
    usual=30, large=300, phrase="{value} short session[s] of one size within an hour",
)  # fmt: skip
# Zeek cannot see a login succeed inside encryption. It sees a session that outgrows the guesses.
_OUTGROWS = pl.max_horizontal(
    ramp(_LARGEST / _TRY_BYTES, 3, 8) * (_BULKY > 0),
    ramp(LONGEST, 2 * MINUTE, 10 * MINUTE) * ramp(_LARGEST / _TRY_BYTES, 1.5, 2.5),
)
_SUCCESS = _OUTGROWS * ramp(pl.col("before_largest"), 4, 15)
SESSION = fact("session_after", _SUCCESS, lambda row: f"a session of {units.size(row['largest'])} followed")
ON_SCHEDULE = fact(
    "on_schedule", ON_A_TIMER * BEAT * ramp(pl.col("period"), 20, MINUTE - 1) * (1 - _SUCCESS) * ~INBOUND * (0.6 + 0.4 * POLLS_MANY.value),
    "it keeps a plain timer, as a monitor does",
)  # fmt: skip

# Moving on

# A file server has many clients. A workstation that serves one other host is being driven from it.
_DRIVEN = REMOTE * (1 - ramp(pl.col("clients"), 1.5, (_LOCAL / 3).clip(2, 4))) * ramp(BYTES, 3000, 12_000)
RARE_REMOTE = fact(
    "rare_remote_service", _DRIVEN, lambda row: f"this service is used by {units.counted(row['clients'], 'host')}"
)
PUSHED = Feature("bytes_pushed", pl.col("pushed"), usual=5e4, large=MB, unit=units.size, phrase="{value} sent to it")
# Copying a tool over one service and starting it over another is the usual way to move.
SERVICES = Feature(
    "remote_services", pl.col("services"), usual=1, large=2, phrase="{value} remote services of one machine"
)
# A backup server also visits every machine, to fetch far more than a command returns.
MACHINES = Feature(
    "machines_an_hour", pl.col("machines") * (1 - ramp(pl.col("received"), MB, 10 * MB)), usual=2, large=10,
    phrase="{value} machine[s] within an hour",
)  # fmt: skip
ADMINISTERS = fact(
    "administrator",
    ramp(pl.col("days_administering"), 1, 3) * ramp(pl.col("machines_ever"), 3, 8),
    "the source has done so on most days",
)

# Sending much

_DAILY = pl.col("daily_sent")
BYTES_SENT = Feature(
    "bytes_sent", NET_SENT * ~ICMP * pl.when(OUTBOUND).then(1).when(INBOUND).then(0.05).otherwise(0.025 * _DAILY / pl.col("sent").clip(1)),
    usual=4 * MB, large=100 * MB, unit=units.size,
    phrase=lambda row: f"{units.size(row['received' if row['direction'] == 'inbound' else 'sent'])} sent by the inside host",
)  # fmt: skip
_DWARFS = ramp(NET_SENT / pl.col("big_upload"), 5, 20) * ramp(NET_SENT, 300 * MB, 1000 * MB)
# A job that grew, and not a busy day among hosts whose days vary as much.
_GREW = (
    CHANGED
    * ramp(pl.col("sent_before"), 3 * MB, 10 * MB)
    * (1 - ramp(pl.col("hosts_changed") * 30 / pl.col("uploaders").clip(30), 1, 2))
)
_GREW *= pl.max_horizontal(1 - ramp(pl.col("clients"), 2, 4), ramp(_DAILY, 300 * MB, 1000 * MB))
OUTGROWN = fact("outgrown", pl.max_horizontal(_DWARFS, _GREW), "far more than this service is usually sent")
SHARED_STORE = fact(
    "shared_store",
    pl.max_horizontal(ramp(pl.col("uploaders"), 1.5, 4), ramp(pl.col("clients"), _FEW, _MANY) * (1 - 0.5 * INTERNAL))
    * (1 - 0.85 * _NEWNESS**4) * (1 - OUTGROWN.value),
    lambda row: f"this service is used by {units.counted(row['clients'], 'host')}",
)  # fmt: skip
# Servers make backups. A workstation that sends much to a rare place every day is still worth a look.
BACKUP = fact("habit_of_sending", HABITUAL * pl.when(SERVER | ~OUTBOUND).then(1).otherwise(0.55), HABIT.phrase)
# An echo carries a few dozen bytes, unless it is a test of the path or a tunnel.
_ECHO_BYTES = pl.col("sent") / _PACKETS.clip(1)
ICMP_DATA = Feature(
    "bytes_in_icmp", ICMP * BYTES * ramp(_ECHO_BYTES, 100, 400) * ATTEMPTS * (1 - 0.9 * INTERNAL), usual=5e4, large=10 * MB,
    unit=units.size, phrase="{value} in ICMP packets far larger than a ping's",
)  # fmt: skip

CONNECTIONS = Feature(
    "connections", COUNT, usual=1000, large=50_000, phrase="{value} connection[s] (typical {typical})"
)
OUTSIZED = Feature(
    "times_other_clients", COUNT / pl.col("like_count") * ramp(pl.col("like_clients"), 2, 5) * (COUNT / 1000).clip(0, 1) ** 2,
    usual=8, large=60, phrase="{value} times as many connections as this service's typical client",
)  # fmt: skip

OF_CONVERSATIONS = tuple(each for each in list(globals().values()) if isinstance(each, Feature))
