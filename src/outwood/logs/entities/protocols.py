"""General facts about protocols and ports. Nothing here comes from any one network."""

import polars as pl

# Echo, timestamp and mask requests. Every other ICMP message answers or announces something.
ICMP6_ECHO = 128
ICMP_REQUESTS = (8, 13, 17, ICMP6_ECHO)
TRACEROUTE_PORTS = (33434, 33534)
LAST_SYSTEM_PORT = 1023
FIRST_EPHEMERAL_PORT = 32768

DNS_PORT = 53
# NetBIOS, mDNS and LLMNR, which sensors log as DNS, never leave their own network.
LOCAL_LOOKUP_PORTS = (137, 5353, 5355)
MAIL_PORT = 25
SUBMISSION_PORTS = (465, 587)
KERBEROS_PORT, RPC_PORT = 88, 135
SMB_PORTS, WINRM_PORTS = (139, 445), (5985, 5986)
DIRECTORY_PORTS = (389, 636, 3268, 3269)
# Drivers look for printers and scanners on these UDP ports.
DEVICE_PORTS = (1900, 3289, 3702, 5353, 8610, 8611, 8612)
WEB_PORTS = (80, 443)
PROXY_PORTS = (80, 1080, 3128, 8000, 8008, 8080, 8888, 9000, 9090)
CALL_PORTS = (3478, 3479, 3480, 3481, 8801, 19302, 19305)
MAILBOX_PORTS = (110, 143, 993, 995)
SMB_PORTS = (139, 445)
DATABASE_PORTS = (1433, 3306, 5432)

# Names, time, addresses and discovery: every host does these all day, on timers.
HOUSEKEEPING_PORTS = (53, 67, 68, 123, 137, 138, 546, 547, 1900, 3702, 5351, 5353, 5355)
HOUSEKEEPING_SERVICES = ("none", "dns", "ntp", "dhcp")

# Services that give a shell, a desktop or files on another machine, with their ATT&CK sub-technique.
REMOTE_SERVICES = {
    22: "T1021.004",  # SSH
    23: "T1021",  # Telnet
    **dict.fromkeys((139, 445), "T1021.002"),  # SMB
    3389: "T1021.001",  # RDP
    **dict.fromkeys((5900, 5901), "T1021.005"),  # VNC
    **dict.fromkeys((5985, 5986), "T1021.006"),  # WinRM
}

# What intruders look for: shells, desktops, files and databases. No client falls back from one of these to another.
SOUGHT_PORTS = (21, 22, 23, 445, 1521, 2049, 2375, 3389, 5900, 5985, 6379, 9200, 27017, *DATABASE_PORTS)

# A person logs in to these, so many short sessions are odd.
LOGIN_PORTS = (21, 22, 23, 2222, 2323, 3389, 5900, 5901)
LOGIN_SERVICES = ("ssh", "ftp", "rdp", "rfb")
# Programs log in to these all day, so only a rapid run of short sessions is odd.
PROGRAM_LOGIN_PORTS = (25, 88, 135, 139, 389, 445, 465, 587, 636, 5985, 5986, *MAILBOX_PORTS, *DATABASE_PORTS)

# A plant's controllers are polled all day on these: S7, Modbus, IEC 104, OPC UA, DNP3, EtherNet/IP and BACnet.
PLANT_PORTS = (102, 502, 2404, 4840, 20000, 44818, 47808)

# Ports on which it is no surprise to find a client: web, mail, calls, push, VPN, directory and printing.
EVERYDAY_PORTS = (
    *WEB_PORTS, *HOUSEKEEPING_PORTS, *REMOTE_SERVICES, *PROGRAM_LOGIN_PORTS, *PLANT_PORTS,
    20, 21, 43, 111, 161, 162, 464, 500, 514, 515, 548, 554, 631, 853, 1194, 1812, 1883, 2049, 3128, 3268, 3269,
    4500, 5060, 5061, 5222, 5223, 5228, 8080, 8554, 8883, 9100, *CALL_PORTS,
)  # fmt: skip

# SMB has two ports and so have VNC and WinRM, but each is one service.
SAME_SERVICE = {139: 445, 5901: 5900, 5986: 5985}
# Where each protocol is expected on the Internet.
HOME_PORTS = {
    "http": (80, 3128, 8000, 8008, 8080),
    "ssl": (443, 465, 587, 636, 853, 993, 995, 3389, 5061, 5222, 5223, 5228, 8443, 8883, 25, 110, 143, *CALL_PORTS),
    "ssh": (22, 2222),
    "irc": (),
    "rdp": (3389,),
    "rfb": (5900, 5901),
}
# Google's, Cloudflare's, Quad9's and OpenDNS's, which devices are often made to ask.
PUBLIC_RESOLVERS = (
    "8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9", "149.112.112.112", "208.67.222.222", "208.67.220.220",
    "2001:4860:4860::8888", "2001:4860:4860::8844", "2606:4700:4700::1111", "2606:4700:4700::1001",
)  # fmt: skip
# These are everyday inside a site, and have no business on the Internet.
NOT_FOR_OUTSIDE = (*(port for port in REMOTE_SERVICES if port != 22), *DATABASE_PORTS, 88, 111, 135, 389, 2049, 9100)
NOT_FOR_OUTSIDE += PLANT_PORTS


def port_rank(port: pl.Expr) -> pl.Expr:
    """For a log that does not say who called. The end whose port ranks lower is the likelier server."""
    serves = (port <= LAST_SYSTEM_PORT) | port.is_in(EVERYDAY_PORTS)
    return pl.when(serves).then(0).when(port < FIRST_EPHEMERAL_PORT).then(1).otherwise(2)
