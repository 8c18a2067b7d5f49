"""The variables that say how to reach a model hub. Only a request to install models carries them."""

import re

NETWORK_VARIABLE = re.compile(
    r"(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|HF_ENDPOINT|HF_HUB_(OFFLINE|DISABLE_XET|\w+_TIMEOUT)"
)
