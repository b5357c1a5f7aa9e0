import hashlib

# Published scores and users' DVC caches depend on the sample's exact bytes.
EXPECTED_SHA256 = "011c703d9699796a7b795a71af5994046c30e8ac9db6c9e247cc8d6ad46a397c"


def test_sample_bytes_are_unchanged(tape_sample):
    content = b"".join(path.read_bytes() for path in sorted(tape_sample.glob("*/*.csv")))
    assert hashlib.sha256(content).hexdigest() == EXPECTED_SHA256
