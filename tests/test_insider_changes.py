import numpy as np
import polars as pl
import pytest

from outwood import hunt, learn
from outwood.demo.office import ROLES, Office

pytestmark = pytest.mark.slow
STAFF = [f"U{n:03}" for n in range(24)]
# A Monday, 2025-03-17.
CHANGE = 70


@pytest.fixture
def office():
    return Office(seed=2, days=125).ordinary_life(people=len(STAFF))


@pytest.fixture
def hunted(tmp_path):
    def run(office, without=None, **options):
        """`without` has, for some logs, the rows to leave out."""
        office.write(tmp_path / "logs")
        for log, unwanted in (without or {}).items():
            office.logs()[log].filter(~unwanted).write_csv(tmp_path / "logs" / f"{log}.csv")
        return hunt(tmp_path / "logs", **options)

    return run


def serious(result):
    return {case.user for case in result.findings if case.severity in ("high", "critical")}


def notes(result):
    return [note for note in result.summary.warnings if not note.startswith("History is too short")]


def between(first, last):
    return pl.col("date").dt.strftime("%m-%d").is_between(pl.lit(first), pl.lit(last))


def roll_out_dropbox(office):
    for user in STAFF:
        office.record("http", user, *office.often(office.workdays(CHANGE), 7), url="https://dropbox.com/home")


def test_a_rollout_is_one_note_and_hides_nobody_who_goes_far_beyond_it(office, hunted):
    roll_out_dropbox(office)
    office.record("http", "U003", [CHANGE] * 300, 11, url="https://dropbox.com/home")
    office.night_copying("U007", day=112)
    result = hunted(office)
    assert {case.user for case in result.findings if "web-upload" in case.concerns} == {"U003"}
    assert "U007" in serious(result)
    [note] = notes(result)
    assert "From 2025-03-17, 24 accounts" in note and "file-sharing" in note


def test_the_day_of_a_rollout_is_judged_against_a_baseline(office, hunted, tmp_path):
    roll_out_dropbox(office)
    office.record("http", "U003", [CHANGE] * 300, 11, url="https://dropbox.com/home")
    office.write(tmp_path / "past")
    learn(tmp_path / "past", tmp_path / "normal", until="2025-03-17")
    result = hunted(office, dict.fromkeys(office.logs(), ~between("03-17", "03-17")), baseline=tmp_path / "normal")
    assert [case.user for case in result.findings] == ["U003"] and len(notes(result)) == 1


@pytest.mark.parametrize(
    ("first", "told"), [("01-01", "events begin only on 2025-03-31"), ("02-17", "events from 2025-02-17 to 2025-03-28")]
)
def test_a_new_feed_or_an_outage_is_one_note(office, hunted, first, told):
    office.night_copying("U007", day=120)
    result = hunted(office, dict.fromkeys(["device", "file"], between(first, "03-30")))
    [note] = notes(result)
    assert serious(result) == {"U007"} and f"device and file {told}" in note


def test_hot_desks_accuse_nobody(hunted):
    office = Office(seed=2, days=125)
    for n, user in enumerate(STAFF):
        office.work(user, ROLES[n % 4], office.workdays(0, CHANGE), drives=n % 5 == 0)
        for week in range(CHANGE, 125, 7):
            desk = f"PC-{office.random.choice(STAFF)}"
            office.work(user, ROLES[n % 4], office.workdays(week, week + 5), drives=n % 5 == 0, pc=desk)
    result = hunted(office)
    assert result.findings == [] and len(notes(result)) == 1


def test_habits_are_not_new_after_leave(office, hunted):
    office.work("AWAY", "sales", np.r_[office.workdays(0, 45), office.workdays(105)], arrival=5, drives=3)
    assert "AWAY" not in [case.user for case in hunted(office).findings]


def test_a_new_role_excuses_its_own_habits(office, hunted, tmp_path):
    for n in range(6):
        office.work(f"FIELD{n}", "field", drives=4)
    office.copy("U001", *office.often(office.workdays(85), 4), files=2)
    assert serious(hunted(office)) == {"U001"}
    (tmp_path / "logs/LDAP/2025-04.csv").write_text("user_id,role,email\nU001,field,U001@company.example\n")
    assert serious(hunt(tmp_path / "logs")) == set()


def test_a_dormant_account_that_wakes(office, hunted):
    for user in ("QUIET", "BUSY"):
        office.work(user, "finance", np.r_[office.workdays(0, 38), 123])
    office.copy("BUSY", np.full(4, 123), np.arange(10.0, 14), files=20)
    cases = {case.user: case for case in hunted(office).findings}
    assert (cases["QUIET"].kind, cases["QUIET"].severity, cases["BUSY"].severity) == ("dormant-account", "low", "high")
    assert cases["QUIET"].reasons[0].text == "active on 2025-05-09, after 61 working days with no activity"


def test_a_leaver_who_comes_back_is_high_but_a_late_logoff_is_nothing(office, hunted, tmp_path):
    office.work("BACK", "sales", np.r_[office.workdays(0, 3), 30])
    office.work("GONE", "sales", office.workdays(0, 3))
    office.record("logon", "GONE", 9, 9, activity="Logoff")
    (tmp_path / "leavers").write_text("back,2025-01-08\nGONE,2025-01-08\n")
    assert serious(hunted(office)) == set()
    result = hunted(office, leavers=tmp_path / "leavers")
    assert serious(result) == {"BACK"} and "GONE" not in [case.user for case in result.findings]
    assert result.findings[0].reasons[0].text == "active on 2025-02-05, 28 days after their last day"
    assert result.findings[0].kind == "returning-leaver"


@pytest.mark.parametrize("name", ["svc-job{}", "HOST{}$"])
def test_service_and_machine_accounts_are_compared_with_their_own_kind(office, hunted, name):
    for user, start in [*((name.format(n), 0) for n in range(3)), (name.format(9), 100), ("NEWCOMER", 100)]:
        office.record("logon", user, office.workdays(start), 9, activity="Logon")
        office.copy(user, *office.often(office.workdays(start), 9), files=2)
    assert {case.user for case in hunted(office).findings} & {"NEWCOMER", name.format(9)} == {"NEWCOMER"}


@pytest.mark.parametrize(("days", "severity"), [([105], "medium"), ([105, 108, 113], "high")])
def test_repeated_use_of_others_machines_with_data_leaving(office, hunted, days, severity):
    for day, owner in zip(days, STAFF[10:], strict=False):
        office.record("logon", "U001", day, 12, f"PC-{owner}", activity="Logon")
        office.mail("U001", day, 12.2, "home@elsewhere.example", attachments=14, pc=f"PC-{owner}")
    assert [case.severity for case in hunted(office).findings if case.user == "U001"] == [severity]


def test_the_published_cases_about_people(data):
    cases = data / "cases"
    rollout = hunt(cases / "usb-rollout")
    assert rollout.findings == [] and len(notes(rollout)) == 1
    assert serious(hunt(cases / "sixty-machines")) == {"u3"}
    assert serious(hunt(cases / "leaver", leavers=cases / "leavers.txt")) == {"u3"}
    assert hunt(cases / "leaver").findings == []
