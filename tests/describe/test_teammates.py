import pytest

from cave_magic.protocols import Teammate
from tests.describe.helpers import Conversation, described, previewed

pytestmark = pytest.mark.parametrize("privacy", ["values", "schema"])


class Helper(Teammate):
    def __init__(self, job):
        self.job, self.held = job, ["private"]

    def introduce(self):
        return f"agent that does {self.job}"


def test_a_teammate_is_its_introduction(privacy):
    assert described(Helper("tax"), privacy=privacy) == "v: agent that does tax"
    assert previewed(Helper("tax"), privacy) == "agent that does tax"


def test_every_member_of_a_team_is_introduced(privacy):
    jobs = ["tax", "law", "art", "pay"]
    talk = Conversation(privacy, team=list(map(Helper, jobs)), desks={"n": 1, "hr": Helper("hr")})
    text = talk.ask()
    assert all(f"[{place}]: agent that does {job}" in text for place, job in enumerate(jobs))
    assert "['hr']: agent that does hr" in text
    assert "private" not in text


def test_only_a_new_introduction_is_a_change(privacy):
    helper = Helper("tax")
    talk = Conversation(privacy, helper=helper, team=[helper])
    talk.ask()
    helper.held.append(1)
    assert talk.ask(touched=["helper", "team"]) == ""
    helper.job = "law"
    assert talk.ask().count("agent that does law") == 2


def test_keys_made_from_data_stay_private(privacy):
    talk = Conversation(privacy, helper=Helper("tax"), names=["Zelda"])
    said = talk.step("desks = {name: helper for name in names}\ndesks") + talk.ask("desks")
    assert ("Zelda" in said) == (privacy == "values")
