import numpy as np


def test_metrics_count_verdicts_latency_and_out_of_distribution_inputs(server):
    series_names = [
        'verdicts_total{kind="tape",verdict="review"}',
        'unfamiliar_total{kind="tape"}',
        'request_seconds_count{route="POST /v1/tape/predict",status="200"}',
    ]
    previous_counts = [server.get_metric(name) for name in series_names]
    noise = np.random.default_rng(0).normal(0, 9, (1, 1000)).tolist()
    specimen = server.post("/v1/tape/predict", json={"heights_um": noise, "spacing_um": 3}).json()["specimen"]
    server.get("/arbitrary-client-path")
    assert specimen["class"] == "unknown" and "out_of_distribution" in specimen["reason_codes"]
    assert [server.get_metric(name) for name in series_names] == [count + 1 for count in previous_counts]
    assert 0 < server.get_metric('unfamiliar_share{kind="tape"}') <= 1
    assert "arbitrary-client-path" not in server.get("/metrics").text
