"""Fuzzes the masker. Run by hand, with atheris installed: `python tests/fuzz/masking.py -max_total_time=60`."""

import sys

import atheris

with atheris.instrument_imports(include=["backtrail_service"]):
    from backtrail_service.redaction.masking import masker, moved, replaced

KEY = b"ghp_" + b"q7Zr2Kx9" * 4
# RE2 gives the fuzzer no coverage to steer by, so texts are built from the words that rules look for.
WORDS = """password token api_key Bearer authorization: sk- eyJ https :// @ : = := => ： ， ? & . , } - _ / \\ \\n " ' `
    -----BEGIN|PRIVATE|KEY----- -----END|PRIVATE|KEY----- hunter22 q7Zr2Kx9Lm4Vb8Nc1Td6 8080 é 密 🙂 |
    mysql| curl| |-p |-u| --password| Cookie:| 密码 <token> </ machine|a.b|
    self ( ) [ ] $ { ; \x1b[1m \\u001b[0m""".split()  # noqa: SIM905
WORDS = [*(word.replace("|", " ") for word in WORDS), "\n", "\t", "\x0b", "\x85", "\xa0", "ſ", "K"]


def fuzz(data):
    text = "".join(WORDS[byte % len(WORDS)] if byte > 127 else chr(byte) for byte in data).encode()
    spans = masker().spans(text)
    edges = [0]
    for span in spans:
        edges += [span.start, span.end]
    edges.append(len(text))
    assert edges == sorted(edges)
    masked = replaced(text, spans)
    masked.decode()  # raises if a span cut a character in half
    start, end = moved(len(text) // 3, len(text) // 2, spans)
    assert 0 <= start <= end <= len(masked)
    # One of the words begins as the key does, and could be left unmasked with good reason.
    around_key = b" ".join((text, KEY, text)).replace(b"q7Zr2Kx9L", b"w3Yt5Jc1L")
    assert KEY[4:12] not in masker().mask_bytes(around_key)


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
