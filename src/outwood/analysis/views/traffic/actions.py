"""The features of a conversation that does something: floods, guesses, moves on, or sends much."""

import polars as pl

from outwood.analysis.behaviours.feature import Feature, fact, ramp
from outwood.analysis.behaviours.history import CHANGED, HABITUAL, NEW
from outwood.analysis.views.context import FEW, HABIT, IS_SERVER, LOCAL, MANY
from outwood.analysis.views.traffic.contact import POLLS_MANY
from outwood.analysis.views.traffic.conversations import INBOUND, INTERNAL, OUTBOUND
from outwood.analysis.views.traffic.terms import (
    ALIKE,
    ATTEMPTS,
    BEAT,
    BYTES,
    CARRIED,
    COUNT,
    ICMP,
    LONGEST,
    MB,
    NET_SENT,
    ON_A_TIMER,
    PORT,
    REMOTE,
    TCP,
)
from outwood.common import units
from outwood.common.units import HOUR, MINUTE
from outwood.logs.entities import protocols

# Floods

_BUSIEST, _PACKETS = pl.col("busiest_hour"), pl.col("packets")
CONNECTION_RATE = Feature(
    "connections_a_second",
    pl.col("connection_rate") * (_BUSIEST / 1000).clip(0, 1) ** 2,
    usual=4,
    large=25,
    phrase="{value} connection[s] a second (typical {typical})",
)
PACKET_RATE = Feature(
    "unanswered_packets_a_second",
    pl.col("packet_rate")
    * (1 - 10 * pl.col("replies") / _PACKETS.clip(1)).clip(0)
    * (_PACKETS / 10_000).clip(0, 1) ** 2,
    usual=100,
    large=700,
    phrase="{value} one-way packet[s] a second (typical {typical})",
)
CROWD = Feature(
    "simultaneous_conversations",
    pl.col("crowd") * pl.col("flooding"),
    usual=30,
    large=400,
    phrase="{value} empty conversation[s] began within ten seconds (typical {typical})",
)
# A few hundred requests that are never finished use up a server's workers.
STALLED = Feature(
    "stalled_connections",
    (TCP & (PORT.is_in(protocols.WEB_PORTS) | (pl.col("service") == "http").fill_null(False)))
    * pl.min_horizontal(CARRIED.cast(pl.Int64) - pl.col("one_sided"), _BUSIEST)
    * ramp(pl.col("connection_rate"), 2, 10)
    * ramp(LONGEST, 10, MINUTE)
    * ramp(_PACKETS / COUNT, 4, 7)
    * (1 - ramp(BYTES / (_PACKETS + pl.col("replies")), 80, 130)),
    usual=40,
    large=200,
    phrase="about {value} connections were opened at once, and fed a few bytes at a time",
)
# Packets of no connection may be stuffed with data, though nobody reads it.
_EXCHANGES = CARRIED.cast(pl.Int64) - pl.min_horizontal("one_sided", "strays")
ANSWERED = fact(
    "carried_data", _EXCHANGES / COUNT * (1 - ramp(STALLED.value, 40, 200)), "most connections carried data"
)
# A busy link is busy all day. A flood comes and goes.
ALL_DAY = fact(
    "all_day",
    pl.max_horizontal(ramp(COUNT / _BUSIEST, 2, 5), ramp(LONGEST, HOUR, 4 * HOUR), pl.col("housekeeping"), HABITUAL)
    * pl.max_horizontal(INTERNAL, CARRIED / COUNT)
    + pl.col("broadcast"),
    "it goes on all day",
)

# Logins

_LARGEST, _BULKY = pl.col("largest"), pl.col("bulky")
_TRIES = (CARRIED.cast(pl.Int64) - _BULKY).clip(0)
_TRY_BYTES = (BYTES - pl.max_horizontal("bulky_bytes", _LARGEST)) / (CARRIED.cast(pl.Int64) - _BULKY.clip(1)).clip(1)
REFUSED = TCP * _TRIES * (1 - ramp(_TRY_BYTES, 10_000, 20_000)) * (1 - ramp(_BULKY / CARRIED.clip(1), 0.15, 0.5))
FOR_PEOPLE = PORT.is_in(protocols.LOGIN_PORTS) | pl.col("service").is_in(protocols.LOGIN_SERVICES).fill_null(False)
# A developer's tools log in twenty times in an hour too, but no faster, and for most of the day.
LOGINS = Feature(
    "short_logins",
    FOR_PEOPLE * pl.min_horizontal(REFUSED, _BUSIEST * pl.when(INBOUND).then(6).otherwise(1.2)),
    usual=10,
    large=60,
    phrase=lambda row: f"{units.counted(row['carried'] - row['bulky'], 'short session')} at a login service",
)
# An application may log in to its database or directory this fast, but it does so all day.
PROGRAM_LOGINS = Feature(
    "like_logins",
    (PORT.is_in(protocols.PROGRAM_LOGIN_PORTS) & ~FOR_PEOPLE)
    * pl.min_horizontal(REFUSED, _BUSIEST)
    * ALIKE
    * (1 - ~INBOUND * pl.max_horizontal(ramp(pl.col("hours"), 3, 12), HABITUAL)),
    usual=30,
    large=300,
    phrase="{value} short session[s] of one size within an hour",
)
# Zeek cannot see a login succeed inside encryption. It sees a session that outgrows the guesses.
_OUTGROWS = pl.max_horizontal(
    ramp(_LARGEST / _TRY_BYTES, 3, 8) * (_BULKY > 0),
    ramp(LONGEST, 2 * MINUTE, 10 * MINUTE) * ramp(_LARGEST / _TRY_BYTES, 1.5, 2.5),
)
_SUCCESS = _OUTGROWS * ramp(pl.col("before_largest"), 4, 15)
SESSION = fact("session_after", _SUCCESS, lambda row: f"a session of {units.size(row['largest'])} followed")
ON_SCHEDULE = fact(
    "on_schedule",
    ON_A_TIMER
    * BEAT
    * ramp(pl.col("period"), 20, MINUTE - 1)
    * (1 - _SUCCESS)
    * ~INBOUND
    * (0.6 + 0.4 * POLLS_MANY.value),
    "it keeps a plain timer, as a monitor does",
)

# Moving on

# A file server has many clients. A workstation that serves one other host is being driven from it.
_DRIVEN = REMOTE * (1 - ramp(pl.col("clients"), 1.5, (LOCAL / 3).clip(2, 4))) * ramp(BYTES, 3000, 12_000)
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
    "machines_an_hour",
    pl.col("machines") * (1 - ramp(pl.col("received"), MB, 10 * MB)),
    usual=2,
    large=10,
    phrase="{value} machine[s] within an hour",
)
ADMINISTERS = fact(
    "administrator",
    ramp(pl.col("days_administering"), 1, 3) * ramp(pl.col("machines_ever"), 3, 8),
    "the source has reached other machines in this way on other days",
)
# One day of logs shows no habit. It does show a source that has clients of its own, or that takes hours over its round.
DEPLOYS = fact(
    "deploys",
    ramp(pl.col("machines_ever"), 4, 10)
    * pl.max_horizontal(IS_SERVER, ramp(pl.col("machines_ever") / pl.col("machines").clip(1), 2, 4))
    * pl.max_horizontal(~NEW, ramp(pl.col("days_administering"), 2, 3)),
    "the source looks after many machines, as a deployment server does",
)

# Sending much

_DAILY = pl.col("daily_sent")
BYTES_SENT = Feature(
    "bytes_sent",
    NET_SENT
    * ~ICMP
    * pl.when(OUTBOUND).then(1).when(INBOUND).then(0.05).otherwise(0.025 * _DAILY / pl.col("sent").clip(1)),
    usual=4 * MB,
    large=100 * MB,
    unit=units.size,
    phrase=lambda row: (
        f"{units.size(row['received' if row['direction'] == 'inbound' else 'sent'])} sent by the inside host"
    ),
)
# Some firewalls give one size for both directions. It is kept as received, with no packet and no byte sent.
UNDIRECTED = OUTBOUND & ~pl.col("relayed") & (pl.col("sent") == 0) & (pl.col("packets") == 0)
BYTES_EITHER_WAY = Feature(
    "bytes_either_way",
    pl.col("received") * UNDIRECTED,
    usual=30 * MB,
    large=500 * MB,
    unit=units.size,
    phrase="{value} passed, and the log does not say which way",
)
_DWARFS = ramp(NET_SENT / pl.col("big_upload"), 5, 20) * ramp(NET_SENT, 300 * MB, 1000 * MB)
# A job that grew, and not a busy day among hosts whose days vary as much.
_GREW = (
    CHANGED
    * ramp(pl.col("sent_before"), 3 * MB, 10 * MB)
    * (1 - ramp(pl.col("hosts_changed") * 30 / pl.col("uploaders").clip(30), 1, 2))
)
_GREW *= pl.max_horizontal(1 - ramp(pl.col("clients"), 2, 4), ramp(_DAILY, 300 * MB, 1000 * MB))
# The only heavy writer among an inside server's clients has no other to dwarf.
_ALONE = (INTERNAL & ~IS_SERVER) * (1 - ramp(pl.col("uploaders"), 1, 2)) * ramp(_DAILY, 1000 * MB, 3000 * MB)
_ALONE *= 1 - HABITUAL
# Among many uploaders, someone's day is always the largest. It tells only if it is far beyond the next.
_IN_THE_TAIL = ramp(pl.col("uploaders"), 4, 12) * (1 - ramp(NET_SENT / pl.col("second_upload"), 3, 8))
OUTGROWN = fact(
    "outgrown",
    pl.max_horizontal(_DWARFS, _GREW, _ALONE) * (1 - _IN_THE_TAIL),
    "far more than this service is usually sent",
)
SHARED_STORE = fact(
    "shared_store",
    pl.max_horizontal(ramp(pl.col("uploaders"), 1.5, 4), ramp(pl.col("clients"), FEW, MANY) * (1 - 0.5 * INTERNAL))
    * (1 - 0.85 * pl.col("newness") ** 4)
    * (1 - OUTGROWN.value),
    lambda row: f"this service is used by {units.counted(row['clients'], 'host')}",
)
# Servers make backups. A workstation that sends much to a rare place every day is still worth a look.
BACKUP = fact("habit_of_sending", HABITUAL * pl.when(IS_SERVER | ~OUTBOUND).then(1).otherwise(0.65), HABIT.phrase)
BETWEEN_SERVERS = fact(
    "between_servers",
    (INTERNAL & IS_SERVER & ~NEW & ~CHANGED) * ramp(pl.col("sent"), 100 * MB, 1000 * MB),
    "the source is a server, and may be making a backup",
)

# Sending a little

STORES = fact("stores_files", pl.col("stores") * OUTBOUND, "it stored files on an outside FTP server")
_TO_MAIL = OUTBOUND & TCP & PORT.is_in([protocols.MAIL_PORT, *protocols.SUBMISSION_PORTS])
# Once a session turns to TLS, nothing shows whether a message followed.
MAILS = fact(
    "mails_directly",
    pl.max_horizontal(pl.col("mails") * OUTBOUND, 0.7 * (_TO_MAIL & (CARRIED > 0)) * ATTEMPTS),
    "it talks to an outside mail server itself",
)
DROPS = fact(
    "drop_service",
    0.85
    * pl.col("drop_service")
    * ramp(pl.col("sent") / COUNT, 500, 1500)
    * ramp(pl.col("sent") / pl.col("received"), 0.03, 0.15),
    "the service takes files and messages from any program that has a token",
)
IN_THE_CLEAR = fact(
    "mail_in_the_clear",
    pl.col("mails") * (PORT != protocols.MAIL_PORT),
    "it submits mail unencrypted, which no current mail program does",
)
STAMPED = fact("time_stamped", pl.col("stamped"), "what it sent is named by the date and time, as a program names it")
READS_MAIL = fact("reads_mail", pl.col("reads_mail") & (MAILS.value > 0), "it fetches mail too, as a person does")

# Tunnels

# An echo carries a few dozen bytes, unless it is a test of the path or a tunnel.
_ECHO_BYTES = pl.col("sent") / _PACKETS.clip(1)
ICMP_DATA = Feature(
    "bytes_in_icmp",
    ICMP * BYTES * ramp(_ECHO_BYTES, 100, 400) * ATTEMPTS * (1 - 0.9 * INTERNAL),
    usual=5e4,
    large=10 * MB,
    unit=units.size,
    phrase="{value} in ICMP packets far larger than a ping's",
)
# A ping keeps one size, and its reply is a copy of it. Padding may add a few bytes. A test of the path's largest size
# varies too, but its largest packets get no reply.
_REPLIES = pl.col("replies")
_REPLY_BYTES = pl.col("received") / _REPLIES
_LOST = _REPLIES < 0.95 * _PACKETS
_EXCESS = pl.when(_LOST).then(_REPLY_BYTES - _ECHO_BYTES).otherwise((_REPLY_BYTES - _ECHO_BYTES).abs())
ECHO_DIFFERS = fact(
    "echo_differs",
    (ICMP & (_REPLIES > 0)) * ATTEMPTS * ramp(_EXCESS, 20, 40) * ramp(_REPLIES, 1.5, 8),
    lambda row: (
        f"requests averaged {units.size(row['sent'] / row['packets'])} and replies"
        f" {units.size(row['received'] / row['replies'])}, though an echo is a copy"
    ),
)
_VARIES = (pl.col("sent") % _PACKETS.clip(1) > 0) & ~(_LOST & (_ECHO_BYTES > 1000)) & (COUNT <= 0.2 * _PACKETS)
ECHO_VARIES = fact(
    "echo_varies",
    (ICMP & _VARIES) * ATTEMPTS * ramp(_ECHO_BYTES, 85, 120) * ramp(_PACKETS, 8, 60),
    "the requests differ in size, as a ping's do not",
)
# Whoever sends large pings picks a round size, for the payload or the packet, or one near the most that a path takes.
_PAYLOAD = _ECHO_BYTES - pl.when(PORT == protocols.ICMP6_ECHO).then(48).otherwise(28)
_ROUND = pl.any_horizontal(size % step == 0 for size in (_ECHO_BYTES, _PAYLOAD) for step in (50, 128))
ODD_ECHO = fact(
    "odd_echo_size",
    (ICMP & ~_ROUND & _ECHO_BYTES.is_between(200, 1200) & (pl.col("sent") % _PACKETS.clip(1) == 0))
    * ATTEMPTS * ramp(_PACKETS, 1, 4),
    lambda row: f"each request has {row['sent'] // row['packets']:,} bytes, which is no size that people pick",
)  # fmt: skip
LARGE_ECHO = fact(
    "large_echo",
    ICMP * ramp(pl.max_horizontal(_ECHO_BYTES, _REPLY_BYTES.fill_nan(0)), 100, 300),
    "the packets are larger than a ping's",
)

CONNECTIONS = Feature(
    "connections", COUNT, usual=1000, large=50_000, phrase="{value} connection[s] (typical {typical})"
)
OUTSIZED = Feature(
    "times_other_clients",
    COUNT / pl.col("like_count") * ramp(pl.col("like_clients"), 2, 5) * (COUNT / 1000).clip(0, 1) ** 2,
    usual=8,
    large=60,
    phrase="{value} times as many connections as this service's typical client",
)


FEATURES = tuple(each for each in list(globals().values()) if isinstance(each, Feature))
