import pytest

from fleetlens.io.prometheus.naming import split_name


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ('100 - 100 * avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m]))', "node_cpu used"),
        ("1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes", "node_memory used"),
        ("100 - disk_free_percent", "disk used"),
        ("1 - up", "up net"),
        ("histogram_quantile(0.99, sum(rate(latency_seconds_bucket[5m])) by (le, pod))", "latency p99"),
        ("rate(latency_seconds_sum[5m]) / rate(latency_seconds_count[5m])", "latency_seconds mean"),
        (
            'sum(irate(http_total{code=~"5-/.."}[1m] offset 1h)) / on(pod) sum(rate(http_total[1m]))',
            "http ratio",
        ),
        ("rate(served_total[5m]) * 1e3", "served rate"),
        ("max_over_time(load1[5m]) > bool 2", "load1"),
        ("busy = 1 - idle", "busy"),
        ("up == 0", "up"),
    ],
)
def test_a_query_gets_a_short_name_that_rises_when_it_does(query, name):
    assert split_name(query) == (name, query.removeprefix("busy = "))
