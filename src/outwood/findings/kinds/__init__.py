"""The names given to network behaviours, each with its floor, severity, title and folding."""

from outwood.findings.kinds import access, control, scans, volume

# A behaviour that fits several takes the most severe, and of those the first here.
NETWORK_KINDS = (
    scans.PORT_SCAN,
    scans.HOST_SWEEP,
    scans.OUTSIDE_PROBING,
    volume.CROWD_FLOOD,
    volume.FLOOD,
    access.LOGIN_AFTER_GUESSING,
    access.GUESSING_FROM_OUTSIDE,
    access.GUESSING,
    volume.LARGE_UPLOAD,
    control.RETRIES,
    control.BEACON,
    access.REMOTE_SERVICE,
    control.LONG_CONNECTION,
    control.RARE_SERVICE,
    volume.UNUSUAL,
)
