from concurrent.futures import ThreadPoolExecutor


def test_batched_requests_get_same_responses_as_sequential_ones(server, samples):
    bodies = [
        {"heights_um": [profile], "spacing_um": 3, "part": str(index)}
        for index, profile in enumerate(samples.heights_um)
    ]
    bodies[3]["expected_class"], bodies[5]["spacing_um"] = "no-such-tape", "three"

    def post_prediction(body):
        return server.post("/v1/tape/predict", json=body).json()

    sequential_responses = list(map(post_prediction, bodies))
    with ThreadPoolExecutor(16) as pool:
        concurrent_responses = list(pool.map(post_prediction, bodies * 4))
    assert [index for index, response in enumerate(sequential_responses) if "error" in response] == [3, 5]
    assert concurrent_responses == sequential_responses * 4
