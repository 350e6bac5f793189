"""The MITRE ATT&CK tactics and techniques that findings cite."""

RECONNAISSANCE = "TA0043"
INITIAL_ACCESS = "TA0001"
CREDENTIAL_ACCESS = "TA0006"
DISCOVERY = "TA0007"
LATERAL_MOVEMENT = "TA0008"
COLLECTION = "TA0009"
EXFILTRATION = "TA0010"
COMMAND_AND_CONTROL = "TA0011"
IMPACT = "TA0040"

NAMES = {
    RECONNAISSANCE: "Reconnaissance",
    INITIAL_ACCESS: "Initial Access",
    CREDENTIAL_ACCESS: "Credential Access",
    DISCOVERY: "Discovery",
    LATERAL_MOVEMENT: "Lateral Movement",
    COLLECTION: "Collection",
    EXFILTRATION: "Exfiltration",
    COMMAND_AND_CONTROL: "Command and Control",
    IMPACT: "Impact",
    "T1018": "Remote System Discovery",
    "T1021": "Remote Services",
    "T1021.001": "Remote Desktop Protocol",
    "T1021.002": "SMB/Windows Admin Shares",
    "T1021.004": "SSH",
    "T1021.005": "VNC",
    "T1021.006": "Windows Remote Management",
    "T1046": "Network Service Discovery",
    "T1048": "Exfiltration Over Alternative Protocol",
    "T1052": "Exfiltration Over Physical Medium",
    "T1052.001": "Exfiltration over USB",
    "T1071": "Application Layer Protocol",
    "T1071.004": "DNS",
    "T1074": "Data Staged",
    "T1078": "Valid Accounts",
    "T1110": "Brute Force",
    "T1498": "Network Denial of Service",
    "T1567": "Exfiltration Over Web Service",
    "T1568": "Dynamic Resolution",
    "T1568.002": "Domain Generation Algorithms",
    "T1571": "Non-Standard Port",
    "T1595": "Active Scanning",
}
