"""The contract: every test here runs on each store."""

from contextlib import ExitStack, closing
from functools import partial

import pytest
from qdrant_client import QdrantClient

from cave_magic.errors import StoreError, UsageError
from cave_magic.store.memory import Memory, QdrantStore

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")


class Topics:
    """One dimension for each group of synonyms."""

    name, threshold = "topics", 0.5
    groups = (("car", "vehicle"), ("salary", "pay"), ("rain", "drizzle"))

    def __init__(self):
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return [[3 * any(w in text for w in group) for group in self.groups] for text in texts]


@pytest.fixture(params=["sqlite", "qdrant"])
def opened(request, tmp_path):
    """Each call stands for another kernel on the same data."""
    with ExitStack() as stack:
        client = stack.enter_context(closing(QdrantClient(":memory:")))

        def open_memory(project="shop", **options):
            store = QdrantStore(client, dimensions=3) if request.param == "qdrant" else None
            memory = Memory(
                tmp_path / "home",
                project=project,
                redact=lambda text: text.replace("hunter2", "[redacted]"),
                store=store,
                **options,
            )
            return stack.enter_context(closing(memory))

        yield open_memory


@pytest.fixture
def memory(opened):
    return opened()


def texts(entries):
    return [entry.text for entry in entries]


def test_looking_finds_nothing_and_creates_nothing(opened, tmp_path):
    memory = opened(embedder=Topics())
    assert memory.recall("car") == memory.pinned() == memory.entries() == memory.forget("x") == []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("variables", [None, (), ("orders", "rates")])
def test_every_field_comes_back(opened, variables):
    entry = opened().remember(
        "Revenue is in cents",
        name="unit",
        kind="fact",
        tags=["money"],
        scope="conversation",
        conversation="c",
        role="auditor",
        pinned=True,
        author="model",
        privacy="schema",
        variables=variables,
    )
    assert (entry.variables, entry.tags, entry.privacy) == (variables, ("money",), "schema")
    assert opened().recall("revenue", conversation="c", role="auditor") == [entry]
    assert opened().pinned("c", "auditor") == [entry]


def test_secrets_are_redacted_before_anything_sees_them(opened):
    memory = opened(embedder=(embedder := Topics()))
    memory.remember("login hunter2", name="hunter2 key", tags=["hunter2"])
    assert texts(memory.recall("login hunter2")) == ["login [redacted]"]
    assert "hunter2" not in repr([memory.entries(), embedder.seen])
    assert len(memory.forget("hunter2 key")) == 1


def test_a_name_replaces_only_within_its_scope(memory):
    memory.remember("euros", name="currency", scope="user")
    memory.remember("dollars", name="currency")
    memory.remember("pounds", name="currency")
    assert texts(memory.entries()) == ["pounds", "euros"]
    assert memory.recall("dollars") == []


def test_a_text_is_stored_once(memory):
    first = memory.remember("Tax is 20%", tags="a", pinned=True, privacy="schema")
    again = memory.remember(" Tax is 20%\n", tags="b", author="model")
    assert memory.entries() == [again]
    assert (again.id, again.tags, again.pinned) == (first.id, ("a", "b"), True)
    assert (again.author, again.privacy) == ("user", "schema")
    memory.remember("Tax is 20%", name="tax")
    memory.remember("Tax is 20%")
    assert [entry.name for entry in memory.entries()] == ["tax"]


def test_two_names_may_have_one_value(memory):
    memory.remember("0.2", name="tax_rate")
    memory.remember("0.2", name="discount")
    assert [entry.name for entry in memory.recall("What tax applies?")] == ["tax_rate"]


@pytest.mark.parametrize("query", ["car", "vehicle"])
def test_only_the_users_entries_cross_projects(opened, query):
    ours = opened()
    secret = ours.remember("car prices", name="secret", pinned=True)
    ours.remember("car talk", scope="conversation", conversation="c")
    shared = ours.remember("car colours", scope="user", pinned=True)
    other = opened("other", embedder=(embedder := Topics()))
    assert other.recall(query, conversation="c") == [shared]
    assert other.pinned("c") == other.entries(everywhere=True) == [shared]
    assert other.forget("secret") == other.forget(secret.id) == []
    assert set(embedder.seen) == {"car colours", query}
    assert texts(opened(embedder=Topics()).recall(query)).count("car prices") == 1
    assert other.recall(query, conversation="c") == [shared]


@pytest.mark.parametrize("query", ["car", "vehicle"])
def test_conversations_roles_tags_and_kinds(opened, query):
    memory = opened(embedder=Topics())
    memory.remember("car 1", conversation="ignored", tags=["a", "b"])
    memory.remember("car 2", scope="conversation", conversation="c", tags=["a"])
    memory.remember("car 3", role="auditor", kind="fact")
    for where, numbers in [
        ({}, "1"),
        ({"conversation": "d", "role": "clerk"}, "1"),
        ({"conversation": "c"}, "12"),
        ({"role": "auditor"}, "13"),
        ({"conversation": "c", "tags": ["a", "b"]}, "1"),
        ({"role": "auditor", "kinds": ["fact", "code"]}, "3"),
    ]:
        expected = {f"car {number}" for number in numbers}
        assert set(texts(memory.recall(query, **where))) == expected
        assert set(texts(memory.entries(**where))) == expected
    assert len(memory.entries(everywhere=True)) == 3


@pytest.mark.parametrize("query", ["orders.buyer_id", "the customers", "buyer"])
def test_a_relation_is_found_by_either_end(memory, query):
    entry = memory.relate("orders.buyer_id", "joins", "customers.id", tags=["keys"])
    assert (entry.text, entry.kind) == ("orders.buyer_id joins customers.id", "relation")
    assert memory.recall(query) == [entry]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Refunds are negative", "what was refunded?"),
        ("unit_price is net", "the price of a unit"),
        ("The unit price is net", "unitPrice"),
        ("Le café est fermé", "CAFE"),
        ("Die Straße ist gesperrt", "strasse"),
        ("Выручка указана в рублях", "Покажи выручку"),
        ("收入以分为单位", "总收入是多少"),
        ("税按月缴纳", "税"),
        ("売上は税込みです", "先月の売上を教えて"),
        ("매출은 원 단위입니다", "매출을 보여줘"),
        ("รายได้เป็นบาท", "รายได้รวม"),
        ("राजस्व रुपये में है", "कुल राजस्व"),
        ("الإيرادات بالدولار", "مجموع الإيرادات"),
        ("US figures are late", "and for the US?"),
        ("nul\0 and lone \ud800 characters", "lone \ud800"),
    ],
)
def test_words_match_in_any_form_and_script(memory, text, query):
    memory.remember("What is the thing that we are using? 天气很好")
    entry = memory.remember(text)
    assert memory.recall(query) == [entry]


def test_a_query_stays_text(memory):
    entry = memory.remember("Revenue is in cents")
    for noise in ['"', "NOT", "NEAR(", "*", "terms:", "^", "-", "'; DROP TABLE entries; --", "\0"]:
        assert memory.recall(noise) == []
        assert memory.recall(f"{noise} revenue {noise}") == [entry]
    assert memory.recall(" ".join(f"w{n}" for n in range(3000)) + " revenue") == [entry]


@pytest.mark.parametrize(
    "query",
    [
        "",
        "What is the",
        "Show the first rows",
        "What is the total rainfall?",
        "Show the data on 10 penguins",
    ],
)
def test_common_words_are_not_relevance(memory, query):
    memory.remember("What the data show is the total revenue of 10 shops")
    assert memory.recall(query) == []


def test_relevance_leads_and_recency_settles_near_ties(memory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cave_magic.store.memory.memory.time", lambda: 1e9)
        memory.remember("Freight cost excludes duty")
        memory.remember("Margin target: thirty")
    for text in ("Freight goes by sea", "Margin target: forty percent", "Pears", "Plums", "Figs"):
        memory.remember(text)
    assert memory.recall("freight cost and duty")[0].text == "Freight cost excludes duty"
    assert texts(memory.recall("margin target", limit=1)) == ["Margin target: forty percent"]


@pytest.mark.parametrize("query", ["car", "vehicle"])
def test_entries_that_are_not_allowed_do_not_crowd_out_the_rest(opened, query):
    writer = opened()
    cleared = writer.remember("car fleet, leased, in the rain", privacy="schema")
    for number in range(105):
        writer.remember(f"car {number}")
    recall = partial(opened(embedder=Topics()).recall, query)
    assert recall(allowed=lambda entry: entry.privacy == "schema") == [cleared]
    assert (len(recall()), recall(limit=0)) == (5, [])


@pytest.mark.parametrize("gap", ["\n\n", "\n", " "])
def test_a_long_document_gives_its_relevant_passage(memory, gap):
    filler = gap.join(f"Clause {number} is about something dull." for number in range(80))
    text = f"# Terms\n{filler}\n\n## Returns\n{filler}{gap}Kayaks go back in a week.{gap}{filler}"
    whole = memory.remember(text, name="terms", kind="document")
    (found,) = memory.recall("kayak")
    assert found.text.startswith("## Returns\n") and "Kayaks go back in a week." in found.text
    assert len(found.text) < 1000 and found.passage > 1 and found.id == whole.id
    assert len(memory.recall("dull clause")) == 1
    assert memory.entries() == memory.forget(found.id) == [whole]
    assert memory.recall("kayak dull") == []


def test_code_is_never_cut(memory):
    entry = memory.remember("x = 1\n" * 300 + "kayaks.sum()", kind="code")
    assert memory.recall("kayaks") == [entry]


def test_forget_by_name_id_or_text(memory):
    kept = memory.remember("kept")
    for key in (lambda e: e.name, lambda e: e.id[:8], lambda e: e.text):
        entry = memory.remember("Revenue is in cents", name="unit", role="auditor")
        assert memory.forget(entry.id[:2]) == []
        assert memory.forget(key(entry)) == [entry]
        assert memory.entries(everywhere=True) == [kept]


def test_forget_blanks_a_summary_that_quotes_the_text(memory):
    memory.remember("Zebulon earns the most", name="pay")
    memory.remember("You said: zebulon earns the most. Done.", kind="summary", author="agent")
    memory.forget("pay")
    assert texts(memory.entries()) == ["You said: [erased]. Done."]


def test_meaning_keeps_up_with_other_kernels(opened):
    plain, reader = opened(), opened(embedder=(embedder := Topics()))
    early = plain.remember("The car is leased", name="fleet")
    assert reader.recall("vehicle") == [early]
    late = plain.remember("The salary is annual")
    assert reader.recall("pay") == [late]
    plain.remember("The rain is heavy", name="fleet")
    assert reader.recall("vehicle") == []
    plain.forget(late.id)
    assert reader.recall("pay") == []
    assert texts(reader.recall("drizzle")) == texts(reader.recall("heavy")) == ["The rain is heavy"]
    assert embedder.seen.count("fleet: The rain is heavy") == 1


def test_agreement_of_both_rankings_comes_first(opened):
    memory = opened(embedder=Topics())
    for text in ("vehicle leased", "car owned", "office leased"):
        memory.remember(text)
    assert texts(memory.recall("leased car"))[-1] == "office leased"
    assert texts(memory.recall("car owned")) == ["car owned", "vehicle leased"]


def test_another_embedder_makes_its_own_vectors(opened):
    entry = opened(embedder=Topics()).remember("car")
    other = Topics()
    other.name, other.groups = "reversed", Topics.groups[::-1]
    memory = opened(embedder=other)
    assert (memory.recall("vehicle"), memory.recall("drizzle")) == ([entry], [])


def test_a_failing_embedder_loses_nothing(opened):
    broken = Topics()
    broken.embed = lambda texts: []
    with pytest.raises(StoreError, match="embedder topics failed"):
        opened(embedder=broken).remember("car")
    assert texts(opened(embedder=Topics()).recall("vehicle")) == ["car"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.remember(" "), "is empty"),
        (lambda m: m.remember(3), "must be a string, not int"),
        (lambda m: m.remember("x", kind="facts"), "Did you mean fact"),
        (lambda m: m.remember("x", scope="all"), "no scope 'all'"),
        (lambda m: m.remember("x", scope="conversation"), "conversation must be"),
        (lambda m: m.remember("x", tags=[1]), "tag must be"),
        (lambda m: m.relate("a", "", "b"), "relation is empty"),
        (lambda m: m.recall("x", limit=-1), "limit"),
        (lambda m: m.recall("x", kinds=["notes"]), "Did you mean note"),
        (lambda m: m.forget(""), "is empty"),
        (lambda m: m.remember("x" * 5_000_001), "5,000,001 characters, and memory takes 5,000,000"),
    ],
)
def test_bad_input_names_its_cause(memory, call, message):
    with pytest.raises(UsageError, match=message):
        call(memory)
    assert memory.entries(everywhere=True) == []


def test_a_listing_starts_with_what_is_pinned_and_then_taught_and_counts_the_rest(memory):
    assert memory.foremost(3) == ([], 0)
    memory.remember("pinned", pinned=True)
    memory.remember("older " * 300, tags=["long"])
    memory.remember("newer", author="model")
    for number in range(4):
        memory.remember(f"filed {number}", author="agent")
    memory.remember("elsewhere", scope="conversation", conversation="other", pinned=True)
    memory.remember("an auditor's", role="auditor")
    found, total = memory.foremost(4)
    assert ([text[:7] for text in texts(found)], total) == (
        ["pinned", "newer", "older o", "filed 3"],
        7,
    )
    assert (texts(memory.foremost(1)[0]), memory.foremost(9, tags=["long"])[1]) == (["pinned"], 1)


def test_withdrawing_takes_only_what_the_agent_filed_in_this_project(memory, opened):
    filed = memory.remember("zebra code", name="größe 😀", author="agent", role="auditor")
    taught = memory.remember("zebra fact", name="größe 😀")
    theirs = (other := opened("other")).remember("zebra code", name="größe 😀", author="agent")
    assert memory.withdraw("größe 😀") == [filed] and memory.withdraw("größe 😀") == []
    assert memory.recall("zebra", role="auditor") == memory.find("größe 😀") == [taught]
    assert other.entries() == [theirs]
