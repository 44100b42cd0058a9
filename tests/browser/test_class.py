import csv
import json

import pytest
from playwright.sync_api import expect

from benchmarks.dashboard import serve, settle
from tests.browser.actions import PHONE, choose, download, go_to, press, query_of, reload, select, verdict
from tests.browser.test_look import OUR_MARKUP, faults, in_view

pytestmark = pytest.mark.long
OPTIONS = ("The full gradient", "Only its sign")
ODD_NAME = "=<i>*Bo*</i> :red[x]"


def open_a_room(page):
    press(page, "Open a room")
    return page.locator(".lab-room-code").text_content()


def join(page, name, code=None):
    if code:
        page.get_by_role("textbox", name="Room code").fill(code)
    page.get_by_role("textbox", name="Nickname").fill(name)
    press(page, "Join")


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def test_a_teacher_and_two_students_vote_and_compete_across_a_restart(visit, server):
    teacher = visit("class?projector=1")
    code = open_a_room(teacher)
    in_view(teacher, ".lab-code", ".lab-room-code")
    ann, bo = visit(f"class?room={code}", **PHONE), visit("class")
    join(ann, "Ann")
    verdict(ann).to_contain_text("as Ann")
    join(bo, "Bo", "WRONG2")
    sees(bo, "No open room has that code")
    join(bo, "ANN", f" {code.lower()}")
    sees(bo, "has that nickname")
    join(bo, ODD_NAME)
    expect(teacher.locator(".lab-names li")).to_have_text(["Ann", ODD_NAME])
    secret = json.loads(teacher.evaluate("localStorage['advlab.room']"))["secret"]
    assert secret not in teacher.url + teacher.locator("body").inner_text()
    assert faults(teacher, context=OUR_MARKUP) == []

    go_to(teacher, "Digits")
    choose(teacher, "3 All digits")
    teacher.get_by_role("button", name="Follow me").click()
    for student in (ann, bo):
        press(student, "Go to the teacher's view")
        sees(student, "Predict first")
        assert query_of(student) == {"chapter": "all"}
    press(ann, "Only its sign")
    sees(teacher, "1 of 2 have voted")
    sees(ann, "The class has your vote")
    go_to(ann, "Challenges")
    select(ann, "Method", "FGSM")
    press(ann, "Check")
    verdict(ann).to_contain_text("Solved with 30")
    settle(ann)

    server.restart(teacher, ann, bo)
    press(bo, "The full gradient")
    sees(teacher, "2 of 2 have voted")
    expect(bo.get_by_role("button", name="Reveal")).to_have_count(0)
    expect(teacher.get_by_text("1 vote")).to_have_count(0)
    press(teacher, "Reveal")
    for page in (teacher, bo):
        expect(page.locator("[class*=st-key-poll_] .lab-bar")).to_have_text([f"{one}1 vote" for one in OPTIONS])
    in_view(teacher, "[class*=st-key-poll_]")

    bo.evaluate("""localStorage["advlab.challenges"] = '{"flip": 1}'""")  # A browser's word counts for nothing.
    bo.goto(f"{server.url}/challenges?method=fgsm&digit_epsilon=25")
    settle(bo)
    press(bo, "Check")
    go_to(teacher, "Class")
    choose(teacher, "Contest")
    verdict(teacher).to_contain_text("2 have tried and 2 solved it. Best: 19 (provably best)")
    board = teacher.get_by_role("region", name="Leaderboard").locator("tbody tr")
    expect(board).to_have_text([f"1{ODD_NAME}25 grey levels", "2Ann30 grey levels"])
    rows = csv.DictReader(download(teacher, "Download CSV").decode("utf-8-sig").splitlines())
    scores = {row["nickname"]: (row["score"], row["place"]) for row in rows if row["solved"] == "1"}
    assert scores == {"Ann": ("30.0", "2"), f"'{ODD_NAME}": ("25.0", "1")}

    choose(teacher, "The room")
    teacher.get_by_role("combobox", name="Remove a name").click()
    teacher.get_by_role("option", name=ODD_NAME, exact=True).click()
    press(teacher, "Remove, with its votes and scores")
    sees(bo, f"You were taken out of room {code}")
    go_to(ann, "Class")
    reload(ann)
    verdict(ann).to_contain_text("as Ann")
    teacher.get_by_role("button", name="Close the room").click()
    press(teacher, "Close it")
    verdict(ann).to_contain_text(f"Room {code} is closed")


def test_two_replicas_on_postgresql_share_a_room(visit, postgresql_url):
    with serve(ADVLAB_DATABASE_URL=postgresql_url) as one, serve(ADVLAB_DATABASE_URL=postgresql_url) as other:
        teacher = visit("class", on=one)
        student = visit(f"class?room={open_a_room(teacher)}", on=other)
        join(student, "Ann")
        verdict(student).to_contain_text("as Ann")
        go_to(student, "Digits")
        choose(student, "3 All digits")
        press(student, "Only its sign")
        choose(teacher, "Votes")
        sees(teacher, "1 of 1 have voted")
