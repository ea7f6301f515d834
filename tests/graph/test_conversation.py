"""Threads: follow-ups, small talk and long conversations."""

import pytest

from sleuth import Agent
from sleuth.memory.conversations.threads import Conversations, Turn
from sleuth.planning.follow_ups import direct_reply, restated
from sleuth.retrieval.question_shape import question_parts
from tests.support.model_server import HttpError
from tests.support.quill import LATENCY
from tests.support.research import (
    call,
    closest_sentence,
    plan,
    prompt_of,
    requests_for,
    search_once,
)

EARLIER = [LATENCY, "How hot is tea?"]


def test_without_a_model_small_talk_needs_no_search(web):
    with Agent() as agent:
        assert [agent.ask(text).status for text in ("hi", "Thanks!")] == ["answered", "answered"]
    assert not web.searches


@pytest.mark.parametrize("reply", ["Hello! How can I help?", "Gern geschehen, viel Erfolg."])
def test_the_model_says_what_is_small_talk(web, scripted, ask, reply):
    scripted(plan=plan(then="reply"), chat=reply)
    answer = ask("Moin moin")
    assert (answer.status, answer.answer, web.searches) == ("answered", reply, [])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What was my first question?", LATENCY),
        ("what did I ask first", LATENCY),
        ("Remind me what my last question was.", "How hot is tea?"),
        ("What did I just ask?", "How hot is tea?"),
        ("What was my third question?", "no third question"),
    ],
)
def test_the_users_own_questions_are_quoted_back(question, expected):
    assert expected in direct_reply(question, EARLIER)


@pytest.mark.parametrize(
    "question",
    [
        "Hi, what is Quill?",
        "What was the first question on Jeopardy?",
        "What is the first question?",
        "Forget gate of an LSTM",
        "Why do people forget what they dreamt?",
        "Forget it, what is Quill?",
    ],
)
def test_real_questions_are_not_small_talk(question):
    assert direct_reply(question, EARLIER) == ""


@pytest.mark.parametrize(
    ("question", "leans"),
    [
        ("And in summer?", True),
        ("Who discovered it?", True),
        ("What is its colour when brewed?", True),
        ("Why?", True),
        ("What is Inkwell?", False),
        ("Why is it dark at night?", False),
        ("How long does it take to boil an egg?", False),
        ("Is it possible to keep bees in winter?", False),
        ("Why do cats knead their paws?", False),
        ("How many columns may a Quill table have when it is empty?", False),
    ],
)
def test_only_a_follow_up_carries_the_earlier_subject(question, leans):
    assert ("tea" in restated(question, EARLIER)) is leans


def test_a_follow_up_in_a_new_process_knows_its_subject(web, ask):
    ask("Who was Inkwell written by?", thread="t")
    assert "64 records" in ask("How many records does it batch at once?", thread="t").answer


def test_a_reworked_answer_keeps_its_citations_with_no_search(web, scripted, ask):
    scripted()
    ask(LATENCY, thread="t")
    table = "| Measure | Value |\n|---|---|\n| Median commit latency | 12 ms [1] |"
    model = scripted(plan=plan(question=f"{LATENCY} As a table."), write=table)
    for message in ("Make that a table", "Shorter"):
        answer = ask(message, thread="t")
        assert (answer.status, answer.answer, answer.usage.searches) == ("answered", table, 0)
        assert [source.url for source in answer.sources] == [f"{web.url}/latency"]
    assert f"Assistant: {table}" in prompt_of(requests_for(model, "write")[-1])


@pytest.mark.parametrize(
    ("meaning", "is_kept"), [("Quill's latency beside tea's", True), ("", False)]
)
def test_the_last_sources_stay_only_for_a_follow_up(web, scripted, ask, meaning, is_kept):
    scripted()
    ask(LATENCY, thread="t")
    model = scripted(plan=plan(call("web_search", query="steep green tea"), question=meaning))
    ask("And how long for green tea?", thread="t")
    sources = prompt_of(requests_for(model, "write")[0]).partition("Sources:")[2]
    assert ("12 ms" in sources, web.searches[-1]) == (is_kept, "steep green tea")


def test_a_follow_up_has_the_passage_of_a_fact_that_was_not_quoted(web, scripted, ask):
    modes = "Quill offers four standard locking modes, of which only three are implemented."
    usual = "Shared is the usual mode."
    sections = {"Modes": modes, "Shared": usual, "History": "Quill once had no locking modes."}
    filler = "<p>Nothing else is of note here.</p>" * 12
    body = "".join(f"<h2>{title}</h2><p>{text}</p>{filler}" for title, text in sections.items())
    web.add("/locks", "Quill locking modes", body)
    search = call("web_search", query="Quill locking modes usual shared")
    scripted(plan=plan(search, scope="wide"), write=f"{modes[:-1]}, and shared is usual [1].")
    first = ask("Which locking modes has Quill, and which is usual?", thread="t")
    assert [support.quote for support in first.claims[0].support] == [modes]
    model = scripted(plan=plan())
    ask("shorter", thread="t")
    sources = prompt_of(requests_for(model, "write")[-1]).partition("Sources:")[2]
    assert usual in sources
    assert sections["History"] not in sources


def test_a_long_answer_is_seen_whole_by_its_follow_up(web, scripted, ask, stores):
    report = " ".join(f"Finding {number} is of some length and interest." for number in range(400))
    Conversations(stores, None).record_turn("local", "t", "run", Turn("Survey Quill", report))
    model = scripted(plan=plan(then="reply"), chat="Finding 399 is of some interest.")
    ask("Summarise the report", thread="t")
    assert report in prompt_of(requests_for(model, "chat")[0])


@pytest.mark.parametrize(
    ("question", "reply"),
    [(LATENCY, "Yes."), ("Give the median commit latency of Quill", "It is 3 ms.")],
)
def test_a_model_that_answers_from_its_own_head_is_sent_to_search(
    web, scripted, ask, question, reply
):
    scripted(plan=plan(), chat=reply)
    answer = ask(question)
    assert answer.answer == "The median commit latency of Quill is 12 ms [1]."
    assert answer.usage.searches == 1


def test_a_long_thread_stays_small_and_keeps_its_first_question(web, scripted, stores):
    model = scripted()
    conversations = Conversations(stores, None)
    with Agent(context_tokens=6000) as agent:
        for length in (5, 30):
            for number in range(length):
                turn = Turn(f"What about topic {number}?", "A sentence of some length. " * 20)
                conversations.record_turn(f"u{length}", "t", f"run{number}", turn)
        short, long = (agent.ask(LATENCY, user=user, thread="t") for user in ("u5", "u30"))
    assert max(long.context_tokens) <= 1.3 * max(short.context_tokens)
    assert "The first question: What about topic 0?" in prompt_of(requests_for(model, "write")[-1])


def test_a_fact_carries_into_a_new_thread(web, scripted, ask, stores):
    model = scripted()
    Conversations(stores, None).add_fact("local", "The user always wants answers in short words.")
    assert ask(LATENCY, thread="new").recalled.facts == 1
    assert "short words" in prompt_of(requests_for(model, "write")[0])


@pytest.mark.parametrize("reply", ["Yes.", "Yes, it is 200 ms.", "Trà xanh chữa được ung thư."])
def test_a_question_is_no_source_for_its_own_answer(web, scripted, reply):
    scripted(plan=plan(), chat=reply)
    with Agent() as agent:
        agent.ask("hi", thread="t")
        answer = agent.ask("Is the median commit latency of Quill 200 ms?", thread="t")
    assert answer.answer == "The median commit latency of Quill is 12 ms [1]."


def test_a_statement_is_acknowledged_without_a_search(web, scripted, ask):
    scripted(plan=plan(), chat="Got it, you prefer metric units.")
    answer = ask("I prefer metric units.")
    assert (answer.answer, web.searches) == ("Got it, you prefer metric units.", [])


@pytest.mark.parametrize("follow_up", ["And what value turns that off?", "and who made it?"])
def test_a_follow_up_is_ranked_together_with_its_subject(follow_up):
    assert len(question_parts(restated(follow_up, EARLIER[:1]))) == 1


def test_a_small_models_search_gets_the_subject_of_a_follow_up(web, scripted):
    scripted()
    with Agent(context_tokens=3000) as agent:
        agent.ask("Who was Inkwell written by?", thread="t")
        agent.ask("How many shelves does it have?", thread="t")
    assert "Inkwell" in web.searches[1]
    assert "shelves" in web.searches[1]


def test_a_request_for_another_form_is_no_subject():
    assert restated("And in SQLite?", [LATENCY, "Shorter please"]).startswith(LATENCY[:-1])


@pytest.mark.parametrize("has_model", [False, True])
def test_a_quoted_answer_on_a_new_subject_has_nothing_of_the_old(web, scripted, has_model):
    web.add("/kettle", "Kettles", "<p>A kettle holds 2 litres of water.</p>")
    if has_model:
        reworded = plan(call("web_search", query="tea"), question="What is known of tea?")
        scripted(plan=[search_once, reworded], write=[closest_sentence, HttpError(400, "boom")])
    with Agent() as agent:
        assert "2 litres" in agent.ask("How much does a kettle hold?", thread="t").answer
        answer = agent.ask("Tell me about tea", thread="t")
    assert (answer.mode, [each.title for each in answer.sources]) == ("extractive", ["Brewing tea"])
