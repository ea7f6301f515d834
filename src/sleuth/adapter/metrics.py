"""What one process counts for Prometheus. No label holds a user, a run or a path as it was sent."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from sleuth.events import Answer


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = self._counter("http_requests", "Requests answered.", "route", "status")
        self.runs = self._counter("runs", "Runs that ended or paused here.", "status")
        self.active = Gauge("sleuth_active_runs", "Runs executing here.", registry=self.registry)
        self._tokens = self._counter("tokens", "Model tokens of ended runs.", "kind")
        self._calls = self._counter("calls", "Outside calls of ended runs.", "kind")
        self._saved = self._counter("saved_calls", "Calls that memory made needless.", "kind")
        self._withheld = self._counter("withheld_sentences", "Sentences with no support.")
        self._seconds = Histogram(
            "sleuth_run_seconds",
            "Working time of ended runs.",
            buckets=(0.5, 1, 2, 5, 10, 20, 60, 120, 300, 600),
            registry=self.registry,
        )

    def count_spend(self, answer: Answer) -> None:
        usage = answer.usage
        self._tokens.labels("prompt").inc(usage.prompt_tokens)
        self._tokens.labels("completion").inc(usage.completion_tokens)
        self._calls.labels("model").inc(usage.llm_calls)
        self._calls.labels("search").inc(usage.searches)
        self._calls.labels("download").inc(usage.downloads)
        self._saved.labels("search").inc(answer.recalled.saved_searches)
        self._saved.labels("download").inc(answer.recalled.saved_downloads)
        self._withheld.inc(len(answer.unsupported))
        self._seconds.observe(usage.seconds)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"sleuth_{name}", about, labels, registry=self.registry)
