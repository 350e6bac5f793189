"""Writes the same connections and requests as each firewall, proxy and web server would."""

import json
import random
from datetime import UTC, datetime
from typing import NamedTuple

START = datetime(2025, 3, 18, 8, tzinfo=UTC).timestamp()
BROWSER = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/133.0.0.0 Safari/537.36"
PUBLIC = "93.90.10.1"


def at(seconds, form):
    return datetime.fromtimestamp(START + seconds, UTC).strftime(form)


class Call(NamedTuple):
    time: float
    source: str
    destination: str
    port: int = 443
    sent: int = 900
    received: int = 4000
    refused: bool = False

    @property
    def packets_back(self):
        return 9 + self.sent // 2800 + self.received // 1400

    @property
    def own_port(self):
        return 40000 + int(self.time * 7 + self.port) % 20000


class Request(NamedTuple):
    time: float
    client: str
    path: str
    site: str = ""
    method: str = "GET"
    status: int = 200
    sent: int = 600
    received: int = 3000

    @property
    def url(self):
        return f"http://{self.site}{self.path}" if self.site else self.path


def asa(c):
    def head(late):
        return f"<166>{at(c.time + late, '%b %d %Y %H:%M:%S')} edge : %ASA"

    own, far, number = f"{c.source}/{c.own_port}", f"{c.destination}/{c.port}", int(c.time * 10)
    if c.refused:
        return f'{head(0)}-4-106023: Deny tcp src inside:{own} dst dmz:{far} by access-group "in" [0x0, 0x0]'
    return (
        f"{head(0)}-6-302013: Built outbound TCP connection {number} for outside:{far} ({far}) to inside:{own}"
        f" ({PUBLIC}/{c.own_port})\n{head(2)}-6-302014: Teardown TCP connection {number} for outside:{far} to"
        f" inside:{own} duration 0:00:02 bytes {c.sent + c.received} TCP FINs"
    )


def palo_alto(c):
    began, ended = (at(c.time + late, "%Y/%m/%d %H:%M:%S") for late in (0, 17))
    sent, back, packets = (
        (60, 0, "1,0") if c.refused else (c.sent, c.received, f"{c.sent // 1400 + 6},{c.packets_back}")
    )
    return (
        f"{at(c.time + 17, '%b %d %H:%M:%S')} pa 1,{ended},0011,TRAFFIC,{'drop' if c.refused else 'end'},2305,{ended},"
        f'{c.source},{c.destination},{PUBLIC},{c.destination},"web, all",,,ssl,vsys1,in,out,ae1,ae2,,{ended},7,1,'
        f"{c.own_port},{c.port},1024,{c.port},0x0,tcp,{'deny' if c.refused else 'allow'},{sent + back},{sent},{back},"
        f"9,{began},2,any,0,1,0x0,,,0,{packets},tcp-fin"
    )


def fortigate(c):
    sent, back = (0, 0) if c.refused else (c.sent, c.received)
    return (
        f'<189>{at(c.time + 2 + 3600, "date=%F time=%T")} devname="a srcip=1.1.1.1" logid="0000000013" type="traffic"'
        f' tz="+0100" srcip={c.source} srcport={c.own_port} dstip={c.destination} dstport={c.port} proto=6'
        f' action="{"deny" if c.refused else "close"}" duration=2 sentbyte={sent} rcvdbyte={back}'
    )


def palo_alto_threat(c, subtype, url, threat, category, severity):
    session = palo_alto(c).replace("TRAFFIC,end", f"THREAT,{subtype}").partition(",allow,")[0]
    return f'{session},alert,"{url}","{threat}",{category},{severity},client-to-server,1,0x0'


def fortigate_utm(c, subtype, details):
    session = fortigate(c).replace('type="traffic"', f'type="utm" subtype="{subtype}"').partition(" action=")[0]
    return f"{session} {details}"


def cef(c):
    sizes = "" if c.refused else f" in={c.sent} out={c.received}"
    return (
        f"{at(c.time, '%b %d %H:%M:%S')} gate CEF:0|Maker|Wall\\|2|1|100|traffic|3|rt={int((START + c.time) * 1000)}"
        f" msg=said dst\\=1.1.1.1 here src={c.source} spt={c.own_port} dst={c.destination} dpt={c.port} proto=TCP"
        f" act={'Drop' if c.refused else 'Accept'}{sizes}"
    )


def iptables(c):
    return (
        f"{at(c.time, '%FT%T+00:00')} gate kernel: [ 12.5] [UFW {'BLOCK' if c.refused else 'ALLOW'}] IN=eth0 OUT=eth1"
        f" SRC={c.source} DST={c.destination} LEN=60 TOS=0x00 PREC=0x00 TTL=63 ID=1 DF PROTO=TCP SPT={c.own_port}"
        f" DPT={c.port} WINDOW=64240 RES=0x00 SYN URGP=0"
    )


def zeek(c, **changes):
    row = {
        "ts": START + c.time + 0.7, "uid": f"C{c.source}-{c.time}-{c.port}", "id.orig_h": c.source,
        "id.orig_p": c.own_port, "id.resp_h": c.destination, "id.resp_p": c.port, "proto": "tcp", "duration": 2,
        "conn_state": "S0" if c.refused else "SF", "orig_ip_bytes": c.sent, "orig_pkts": c.sent // 1400 + 6,
        "resp_ip_bytes": c.received * (not c.refused), "resp_pkts": c.packets_back * (not c.refused),
    }  # fmt: skip
    return json.dumps(row | ({"orig_ip_bytes": 60, "orig_pkts": 1} if c.refused else {}) | changes)


def zeek_http(r, server, port):
    ids = json.loads(zeek(Call(r.time, r.client, server, port)))
    row = {name: value for name, value in ids.items() if name in ("ts", "uid") or name.startswith("id.")}
    more = {"host": r.site or "www", "uri": r.url, "status_code": r.status, "response_body_len": r.received}
    return json.dumps(row | more | {"trans_depth": 1, "method": r.method, "user_agent": BROWSER})


def combined(r):
    time = at(r.time + 7200, "%d/%b/%Y:%H:%M:%S +0200")
    return f'{r.client} - - [{time}] "{r.method} {r.url} HTTP/1.1" {r.status} {r.received} "-" "{BROWSER}"'


def squid(r):
    return (
        f"{START + r.time + 0.25:.3f}    250 {r.client} TCP_MISS/{r.status} {r.received} {r.method} {r.url} -"
        f" HIER_DIRECT/91.{len(r.site)}.{ord(r.site[0])}.7 text/html request_size={r.sent}"
    )


BLUE_COAT = (
    "#Software: SGOS\n#Fields: date time time-taken c-ip sc-status s-action sc-bytes cs-bytes cs-method cs-uri-scheme"
    " cs-host cs-uri-port cs-uri-path cs-uri-query cs(User-Agent) s-ip"
)
IIS = "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port c-ip cs(User-Agent) sc-status sc-bytes"


def blue_coat(r):
    return (
        f"{at(r.time, '%F %T')} 20 {r.client} {r.status} TCP_NC_MISS {r.received} {r.sent} {r.method} http {r.site} 80"
        f' {r.path} - "{BROWSER}" 10.0.0.8'
    )


def iis(r):
    path, _, query = r.path.partition("?")
    time, agent = at(r.time, "%F %T"), BROWSER.replace(" ", "+")
    return f"{time} 10.0.0.80 {r.method} {path} {query or '-'} 443 {r.client} {agent} {r.status} {r.received}"


def snort(time, source, destination, rule, priority=2):
    return (
        f"{at(time, '%m/%d/%y-%H:%M:%S.%f')}  [**] [1:2000001:3] {rule} [**] [Classification: Misc activity]"
        f" [Priority: {priority}] {{TCP}} {source}:50123 -> {destination}:443"
    )


def audited(time, serial, pid, parent, *arguments):
    head = f"node=db1 type={{}} msg=audit({START + time:.3f}:{serial}): "
    return "\n".join(
        [
            head.format("SYSCALL") + f'syscall=59 success=yes ppid={parent} pid={pid} auid=1 uid=0 exe="/usr/bin/dash"',
            *(head.format("EXECVE") + each for each in arguments),
            head.format("EOE"),
        ]
    )


def write(path, lines, head=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*filter(None, [head]), *lines]) + "\n")
    return path


def calls(n):
    """In the network 10.n, host 5 beacons, 6 scans and 7 uploads. Host 8 only downloads as much."""
    chance = random.Random(n)
    ordinary = [
        Call(chance.uniform(0, 20000), f"10.{n}.0.{10 + i % 8}", f"142.250.0.{i % 5}", sent=chance.randrange(500, 9000))
        for i in range(60)
    ]
    return sorted([
        *ordinary,
        *(Call(600 + 300 * i, f"10.{n}.0.5", f"185.{n}.7.7", 8440 + n) for i in range(60)),
        *(Call(9000 + port / 10, f"10.{n}.0.6", f"10.{n}.9.9", port, refused=True) for port in range(20, 140)),
        Call(12000, f"10.{n}.0.7", f"45.{n}.3.3", sent=900_000_000),
        Call(13000, f"10.{n}.0.8", f"46.{n}.3.3", received=900_000_000),
    ])  # fmt: skip


def browsing(n):
    """Through a proxy. Host 5 beacons and 7 uploads."""
    chance, sites = random.Random(n), ["www.google.com", "www.bing.com", "en.wikipedia.org"]
    ordinary = [
        Request(chance.uniform(0, 20000), f"10.{n}.0.{10 + i % 8}", f"/{i}", sites[i % 3], sent=chance.randrange(4000))
        for i in range(60)
    ]
    return sorted([
        *ordinary,
        *(Request(600 + 300 * i, f"10.{n}.0.5", "/gate.php", f"qzkx{n}vw.top", "POST") for i in range(60)),
        Request(12000, f"10.{n}.0.7", "/up", f"stash{n}box.net", "PUT", sent=900_000_000),
    ])  # fmt: skip


def visits(n):
    """To a web server. 77.n.0.1 scans, and 77.n.0.2 has a shell. The others sign in."""
    ordinary = [
        Request(300 * i + step, f"88.{n}.0.{i % 20}", path, method=method)
        for i in range(40)
        for step, (method, path) in enumerate([("GET", "/"), ("GET", "/site.css"), ("POST", "/login.php")])
    ]
    return sorted([
        *ordinary,
        *(Request(5000 + i, f"77.{n}.0.1", f"/old{i}/", status=404) for i in range(150)),
        *(Request(9000 + 40 * i, f"77.{n}.0.2", "/img/x.php?c=whoami", "", "POST", received=50 << i % 9)
          for i in range(20)),
    ])  # fmt: skip
