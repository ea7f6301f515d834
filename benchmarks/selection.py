"""How often the selected evidence holds the answer. No chat model is used.

    python benchmarks/docweb.py --paragraphs HOTPOTQA/paragraphs.jsonl &
    python -m benchmarks.selection [--hotpotqa HOTPOTQA/questions.jsonl]

Each part of a question is searched for and its first hits are read. While the verdict is not
"sufficient", the other hits are read, and then the first hits of a second hop.
"""

import argparse
import time
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import mean

import httpx

from benchmarks.questions import HELD_OUT, Question, load_hotpotqa, load_questions
from sleuth.evidence.passage import Passage
from sleuth.evidence.selection import Selection, Selector, follow_up_queries, question_parts
from sleuth.evidence.splitting import split_passages
from sleuth.reading.html import read_html
from sleuth.tokens import count_tokens
from sleuth_sandbox.embeddings import MiniLM

FIRST_HITS, ALL_HITS = 3, 10


class Researcher:
    def __init__(self, url: str) -> None:
        self.client = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self.selector = Selector(MiniLM())
        self.search, self.read = cache(self._search), cache(self._read)

    def _search(self, query: str) -> list[str]:
        found = self.client.get("/search", params={"q": query, "format": "json"})
        return [hit["url"] for hit in found.raise_for_status().json()["results"]]

    def _read(self, url: str) -> list[Passage]:
        page = read_html(self.client.get(url).raise_for_status().text, url)
        return split_passages(url, page.title, page.text, page.kind)

    def research(self, question: str) -> tuple[Selection, set[str]]:
        queries, read = question_parts(question), set[str]()
        selection = Selection([], "absent", [], tuple(queries))
        for step, hits in enumerate((FIRST_HITS, ALL_HITS, FIRST_HITS)):
            wanted = list(selection.open_parts)
            if step == 2:
                wanted = follow_up_queries(question, selection.passages)
                queries += wanted
            urls = [url for query in wanted for url in self.search(query)[:hits] if url not in read]
            read.update(urls)
            pool = [passage for url in dict.fromkeys(urls) for passage in self.read(url)]
            selection = self.selector.select(question, selection.passages + pool, queries=queries)
            if selection.verdict == "sufficient" or (step and selection.verdict == "absent"):
                break
        return selection, read


def holds_answer(question: Question, selection: Selection) -> bool:
    if question.topic == "hotpotqa":
        return question.is_sourced_by(passage.url for passage in selection.passages)
    return question.is_answered_by("\n".join(passage.quoted for passage in selection.passages))


def report(name: str, questions: list[Question], researcher: Researcher) -> None:
    started = time.process_time()
    selections, pages = zip(*(researcher.research(q.text) for q in questions), strict=True)
    held = [holds_answer(*pair) for pair in zip(questions, selections, strict=True)]
    verdicts = Counter(zip((s.verdict for s in selections), held, strict=True))
    tokens = mean(
        sum(map(count_tokens, [*(p.quoted for p in s.passages), *{p.title for p in s.passages}]))
        for s in selections
    )
    print(
        f"{name}: answer in evidence {sum(held)}/{len(held)};",
        *(
            f"{verdict} {verdicts[verdict, True]} with it, {verdicts[verdict, False]} without;"
            for verdict in ("sufficient", "absent")
        ),
        f"{tokens:.0f} tokens, {mean(map(len, pages)):.1f} pages,",
        f"{(time.process_time() - started) / len(held):.1f} CPU seconds",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:15500")
    parser.add_argument("--hotpotqa", type=Path, metavar="FILE", help="its last 50 rows are used")
    args = parser.parse_args()
    docs, held_out = load_questions(), load_questions(HELD_OUT)
    sets = {
        "answerable": [q for q in docs if q.answers],
        "unanswerable": [q for q in docs if not q.answers],
        "paraphrases": [q.paraphrase for q in docs if q.paraphrase],
        "near misses": [q.near_miss for q in docs if q.near_miss],
        "held-out answerable": [q for q in held_out if q.answers],
        "held-out unanswerable": [q for q in held_out if not q.answers],
    }
    if args.hotpotqa:
        sets["HotpotQA"] = load_hotpotqa(args.hotpotqa)[-50:]
    researcher = Researcher(args.url)
    for name, questions in sets.items():
        report(name, questions, researcher)


if __name__ == "__main__":
    main()
