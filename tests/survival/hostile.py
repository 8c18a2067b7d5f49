"""Texts that invite a masker to go over the same bytes again and again."""

BEGIN = "-----BEGIN PRIVATE KEY-----"

REPEATED = {
    "unclosed keys": f"{BEGIN}\n",
    "cut keys": f"{BEGIN}\nq7Zr2Kx9Lm4Vb8Nc1Td6\n",
    "key headers": "-----BEGIN A ",
    "names alone": "password=",
    "names and spaces": "token =  ",
    "short values": "token=a ",
    "unclosed quotes": 'token=\\"a ',
    "unclosed single quotes": "token='a ",
    "equals signs": "token==",
    "parameters": "?token=a",
    "members": 'token":"a',
    "schemes": "://a:",
    "addresses": "://a:b@",
    "web tokens": "eyJaaaaa",
    "web tokens with one dot": "eyJaaaaa.a ",
    "key prefixes": "task-",
    "dotted prefixes": "xoxb-.",
    "vendor keys in one word": "AKIAAAAAAAAAAAAAAAAA-eyJ",
    "bearers": "bearer a-",
    "one long bearer": "bearer " + "a-" * 5000,
    "one word": "aB3",
    "one path": "/aB3x",
    "random words after a link": "http: q7Zr2Kx9Lm4Vb8Nc1Td6Wf3Hy5Js0Pg7Ue2Ao9Ri4X ",
    "braces": "token=a" + "}" * 5000,
}


def repeated(name, size):
    return REPEATED[name] * (size // len(REPEATED[name]) + 1)
