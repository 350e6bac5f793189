"""Ordinary life of any size, as each source would log it. Each form is a line with `$fields` in it."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

HOSTS, PEERS, DAYS, START = 500, 3000, 3, 1_741_960_800
AGENT = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/133.0.0.0 Safari/537.36"
TIMES = {
    "iso": "%FT%T%.6fZ", "plain": "%F %T", "day": "%F", "clock": "%T", "slashed": "%Y/%m/%d %T",
    "syslog": "%b %d %T", "cisco": "%b %d %Y %T", "apache": "%d/%b/%Y:%T +0000",
}  # fmt: skip


class Form(NamedTuple):
    line: str
    head: str = ""
    separator: str = " "
    """Where polars is to split a line that is not JSON."""


def _windows(**data: str) -> str:
    return (
        "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System><Provider"
        " Name='Microsoft-Windows-Security-Auditing'/><EventID>4624</EventID><Keywords>0x8020000000000000</Keywords>"
        "<TimeCreated SystemTime='$iso'/><EventRecordID>$n</EventRecordID><Channel>Security</Channel>"
        "<Computer>$server.corp.example</Computer></System><EventData>"
        + "".join(f"<Data Name='{name}'>{value}</Data>" for name, value in data.items())
        + "</EventData></Event>"
    )


_SOCKET = '"ts":$ts,"uid":"C$n","id.orig_h":"$client","id.orig_p":$own,"id.resp_h":'
FORMS = {
    "Zeek conn, JSON": Form(
        "{" + _SOCKET + '"$peer","id.resp_p":443,"proto":"tcp","duration":2.5,"orig_bytes":$sent,"resp_bytes":$back,'
        '"conn_state":"SF","history":"ShADadFf","orig_pkts":9,"resp_pkts":12}'
    ),
    "Zeek dns, JSON": Form(
        "{" + _SOCKET + '"10.0.0.53","id.resp_p":53,"proto":"udp","trans_id":$own,"query":"$site","qtype_name":"A",'
        '"rcode_name":"NOERROR","answers":["$peer"]}'
    ),
    "Suricata": Form(
        '{"timestamp":"$iso","flow_id":$n,"event_type":"flow","src_ip":"$client","src_port":$own,"dest_ip":"$peer",'
        '"dest_port":443,"proto":"TCP","app_proto":"tls","flow":{"pkts_toserver":9,"pkts_toclient":12,'
        '"bytes_toserver":$sent,"bytes_toclient":$back,"start":"$iso","end":"$iso","state":"closed"}}'
    ),
    "nfdump": Form(
        "$plain,$plain,0.000,$client,$peer,$own,443,TCP,...AP.SF,9,$sent", "ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt", ","
    ),
    "Argus": Form(
        "$slashed,2.5,tcp,$client,$own,   ->,$peer,443,FSPA_FSPA,21,1$back,$sent",
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes",
        ",",
    ),
    "VPC flow logs": Form("2 111122223333 eni-0a1b $client $peer $own 443 6 9 $sent $second $second ACCEPT OK"),
    "Cisco ASA": Form(
        "<166>$cisco edge : %ASA-6-302014: Teardown TCP connection $n for outside:$peer/443 to inside:$client/$own"
        " duration 0:00:02 bytes $back TCP FINs"
    ),
    "Palo Alto": Form(
        "$syslog pa 1,$slashed,0011,TRAFFIC,end,2305,$slashed,$client,$peer,$client,$peer,web,,,ssl,vsys1,in,out,ae1,"
        "ae2,,$slashed,$n,1,$own,443,$own,443,0x0,tcp,allow,1$back,$sent,$back,21,$slashed,2,any,0,1,0x0,,,0,9,12,tcp-fin",
        separator=",",
    ),
    "FortiGate": Form(
        '<189>date=$day time=$clock devname="edge" logid="0000000013" type="traffic" tz="+0000" srcip=$client'
        ' srcport=$own dstip=$peer dstport=443 proto=6 action="close" duration=2 sentbyte=$sent rcvdbyte=$back'
    ),
    "CEF": Form(
        "$iso gate CEF:0|Maker|Wall|1|100|traffic|3|src=$client spt=$own dst=$peer dpt=443 proto=TCP act=Accept"
        " in=$sent out=$back"
    ),
    "iptables": Form(
        "$iso gate kernel: [ 12.5] [UFW ALLOW] IN=eth0 OUT=eth1 SRC=$client DST=$peer LEN=60 TOS=0x00 PREC=0x00"
        " TTL=63 ID=1 DF PROTO=TCP SPT=$own DPT=443 WINDOW=64240 RES=0x00 SYN URGP=0"
    ),
    "Squid": Form("$ts 250 $client TCP_MISS/200 $back GET http://$site/page$page - HIER_DIRECT/$peer text/html"),
    "Apache": Form(f'$peer - - [$apache] "GET /page$page HTTP/1.1" 200 $back "-" "{AGENT}"'),
    "IIS": Form(
        f"$plain 10.0.0.80 GET /page$page - 443 $peer {AGENT.replace(' ', '+')} 200 $back",
        "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port c-ip cs(User-Agent) sc-status sc-bytes",
    ),
    "Linux auth": Form("$iso $server sshd[$own]: Accepted publickey for $user from $client port $own ssh2"),
    "auditd": Form(
        'node=$server type=SYSCALL msg=audit($second.000:$n): syscall=59 success=yes ppid=900 pid=$own auid=1 uid=0'
        ' exe="/usr/bin/cat"\nnode=$server type=EXECVE msg=audit($second.000:$n): argc=2 a0="cat" a1="/tmp/f$page"'
    ),
    "Windows XML": Form(
        _windows(
            TargetUserName="$user", TargetDomainName="CORP", TargetLogonId="0x$n", LogonType="3", IpAddress="$client",
            IpPort="$own", AuthenticationPackageName="Kerberos",
        )
    ),
    "Defender": Form(
        r"$iso,pc$person,ProcessCreated,tool$page.exe,C:\Program Files\Tool\tool$page.exe,$own,tool$page.exe /job $n,"
        r"$user,CORP,explorer.exe,900,$n",
        "Timestamp,DeviceName,ActionType,FileName,FolderPath,ProcessId,ProcessCommandLine,AccountName,AccountDomain,"
        "InitiatingProcessFileName,InitiatingProcessId,ReportId",
        ",",
    ),
    "CloudTrail": Form(
        '{"eventVersion":"1.10","userIdentity":{"type":"IAMUser","arn":"arn:aws:iam::111122223333:user/$user",'
        '"accountId":"111122223333","userName":"$user"},"eventTime":"$iso","eventSource":"ec2.amazonaws.com",'
        '"eventName":"DescribeInstances","awsRegion":"us-east-1","sourceIPAddress":"$home","userAgent":"aws-cli/2.24",'
        '"requestParameters":{"maxResults":$page},"eventID":"e$n","readOnly":true,"eventType":"AwsApiCall"}'
    ),
    "Entra": Form(
        '{"id":"s$n","createdDateTime":"$iso","userPrincipalName":"$user@corp.example","ipAddress":"$home",'
        '"appDisplayName":"Office","status":{"errorCode":0}}'
    ),
    "Microsoft 365": Form(
        '{"CreationTime":"$iso","Id":"m$n","Operation":"FileAccessed","RecordType":6,"UserType":0,'
        '"UserId":"$user@corp.example","Workload":"SharePoint","ClientIP":"$home","ObjectId":"https://corp/$page.docx"}'
    ),
    "Okta": Form(
        '{"uuid":"o$n","actor":{"type":"User","alternateId":"$user@corp.example"},"client":{"ipAddress":"$home"},'
        '"eventType":"user.session.start","outcome":{"result":"SUCCESS"},"published":"$iso"}'
    ),
}  # fmt: skip


def _fields(rows: int) -> pl.LazyFrame:
    random = np.random.default_rng(0)
    drawn = pl.LazyFrame({
        "n": np.arange(rows), "ts": (START + np.sort(random.uniform(0, DAYS * 86_400, rows))).round(3),
        "person": random.integers(HOSTS, size=rows), "far": random.zipf(1.3, rows) % PEERS,
        "page": random.zipf(1.5, rows) % 200, "own": random.integers(32_768, 61_000, rows),
        "sent": random.integers(600, 4000, rows), "back": random.integers(2000, 90_000, rows),
    })  # fmt: skip
    person, far, time = pl.col("person"), pl.col("far"), (pl.col("ts") * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    return drawn.with_columns(
        **{name: time.dt.strftime(form) for name, form in TIMES.items()},
        ts=pl.col("ts").cast(pl.Decimal(scale=3)),
        second=pl.col("ts").cast(pl.Int64),
        client=pl.format("10.1.{}.{}", person // 250, person % 250 + 1),
        home=pl.format("84.{}.{}.7", person // 250, person % 250),
        peer=pl.format("93.{}.{}.9", far // 250, far % 250),
        site=pl.format("www.site{}.example", far),
        user=pl.format("user{}", person),
        server=pl.format("srv{}", (person + pl.col("page") % 2) % 20),
    )


def write(form: Form, rows: int, path: Path) -> Path:
    parts = (pl.col(each) if at % 2 else pl.lit(each) for at, each in enumerate(re.split(r"\$(\w+)", form.line)))
    with path.open("wb") as file:
        file.write(f"{form.head}\n".lstrip().encode())
        _fields(rows).select(pl.concat_str(parts)).collect().write_csv(file, include_header=False, quote_style="never")
    return path


def parsing(form: Form) -> str:
    """A program in which polars only parses the file."""
    options = f"separator={form.separator!r}, has_header=False, skip_lines={int(bool(form.head))}, quote_char=None"
    call = "read_ndjson(sys.argv[1])" if form.line[0] == "{" else f"read_csv(sys.argv[1], {options})"
    return f"import sys, polars; polars.{call}"
