"""The projects of the invented home: their first files, the changes made to them, and routine talk."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    """A session's edit. With a `failure`, the project's check fails before the edit and passes after it."""

    prompt: str
    file: str
    old: str
    new: str
    answer: str
    failure: str = ""


@dataclass(frozen=True)
class Project:
    name: str
    brief: str
    files: dict[str, str]
    check: str
    passed: str
    changes: list[Change]
    questions: dict[str, str]
    """Prompts that change nothing, and their answers."""
    stumbles: dict[str, tuple[str, str]]
    """For a command that often fails: its output, and the command that mends it."""


CHECKOUT = Project(
    name="checkout",
    brief="Start a payment client that charges a card, and a cart with a total",
    files={
        "payments/client.py": '''"""Charging cards through the payment gateway."""

import time

import httpx

GATEWAY = "https://payments.example.com/v2"
ATTEMPTS = 3


class PaymentError(Exception):
    """The gateway refused a charge, or could not be reached."""


def charge(order_id: str, cents: int, currency: str = "EUR") -> str:
    """Charge an order, and return the gateway's id for the payment."""
    body = {"order": order_id, "amount": cents, "currency": currency}
    for attempt in range(ATTEMPTS):
        response = httpx.post(f"{GATEWAY}/charges", json=body)
        if response.is_success:
            return response.json()["id"]
        time.sleep(1)
    raise PaymentError(f"order {order_id} was not charged")
''',
        "cart/totals.py": '''"""What a cart costs."""


def total(lines, discount=0.0):
    subtotal = sum(line.price * line.quantity for line in lines)
    return round(subtotal * (1 - discount))
''',
    },
    check="pytest -q",
    passed="................................................\n48 passed in 2.31s",
    changes=[
        Change(
            "Customers are charged twice when the gateway times out. Find out why and fix it",
            "payments/client.py",
            '        response = httpx.post(f"{GATEWAY}/charges", json=body)\n',
            "        # The gateway charges once for each key, however often it is sent.\n"
            '        headers = {"Idempotency-Key": f"order-{order_id}"}\n'
            '        response = httpx.post(f"{GATEWAY}/charges", json=body, headers=headers)\n',
            "## Cause\n\nA retry after a timeout looked like a **new charge** to the gateway.\n\n## Fix\n\n"
            "Every attempt now carries the same idempotency key:\n\n```python\n"
            'headers = {"Idempotency-Key": f"order-{order_id}"}\n```\n\n'
            "| Case | Before | After |\n|---|---|---|\n| Timeout, then success | 2 charges | 1 charge |\n"
            "| Declined card | 0 charges | 0 charges |",
            "FAILED tests/test_client.py::test_retry_charges_once - AssertionError: assert 2 == 1\n1 failed, 47 passed",
        ),
        Change(
            "Retries hammer the gateway during an outage. Back off exponentially",
            "payments/client.py",
            "        time.sleep(1)\n",
            "        if response.status_code < 500:\n"
            '            raise PaymentError(response.json()["message"])\n'
            "        time.sleep(0.5 * 2**attempt)\n",
            "Retries now wait 0.5, 1 and 2 seconds. A `4xx` is not retried, since a declined card stays declined.",
        ),
        Change(
            "The cart total is one cent off with a 15% discount",
            "cart/totals.py",
            "    return round(subtotal * (1 - discount))\n",
            "    # Whole basis points, since floats round half to even.\n"
            "    kept = 10_000 - round(discount * 10_000)\n"
            "    return (subtotal * kept + 5_000) // 10_000\n",
            "`round()` rounds half to even, while invoices round half up. The total now uses integers only:\n\n"
            "```python\n(subtotal * kept + 5_000) // 10_000\n```",
            "FAILED tests/test_totals.py::test_discount - assert 1062 == 1063\n1 failed, 47 passed",
        ),
        Change(
            "Three attempts are not enough at peak time, make it five",
            "payments/client.py",
            "ATTEMPTS = 3\n",
            "ATTEMPTS = 5  # about 15 seconds in all\n",
            "It now tries five times, which stays inside the checkout page's 20 second limit.",
        ),
    ],
    questions={
        "How do refunds reach the ledger?": "1. `refund()` posts to the gateway.\n2. Its webhook confirms.\n"
        "3. The handler writes a **negative** ledger row, in the same transaction as the order's state.",
        "Review the webhook handler for races": "One race: two deliveries can both pass the check. Lock the row:\n\n"
        "```sql\nSELECT state FROM orders WHERE id = $1 FOR UPDATE;\n```",
        "Why is the order history query slow?": "It scans all orders. An index on `(customer_id, created_at)` helps.",
        "Plan the move to the gateway's v3 API": "- Send `amount` with its currency\n- Verify signed webhooks\n"
        "- Keep v2 for refunds of older charges",
        "Which tax rules have no tests?": "Reverse charge, and carts that mix reduced and standard rates.",
    },
    stumbles={
        "alembic upgrade head": ("FAILED: Multiple head revisions are present", "alembic merge heads"),
        "pytest -q": ("ModuleNotFoundError: No module named 'httpx'", "uv sync"),
    },
)

STOREFRONT = Project(
    name="storefront",
    brief="Add a hook that searches products as one types",
    files={
        "src/useSearch.ts": """import { useEffect, useState } from "react";

export function useSearch(query: string): Product[] {
  const [results, setResults] = useState<Product[]>([]);
  useEffect(() => {
    fetch(`/api/search?q=${query}`)
      .then((response) => response.json())
      .then(setResults);
  }, [query]);
  return results;
}
"""
    },
    check="npm test",
    passed="Test Files  12 passed (12)\n     Tests  86 passed (86)",
    changes=[
        Change(
            "Searching for 'salt & pepper' returns only salt",
            "src/useSearch.ts",
            "    fetch(`/api/search?q=${query}`)\n",
            "    const address = `/api/search?q=${encodeURIComponent(query)}`;\n    fetch(address)\n",
            "The `&` ended the parameter. The query now goes through `encodeURIComponent`.",
            "FAIL src/useSearch.test.ts > keeps an ampersand\nAssertionError: expected 'salt ' to be 'salt & pepper'",
        ),
        Change(
            "Slow responses overwrite newer search results. Cancel stale requests",
            "src/useSearch.ts",
            "    fetch(address)\n      .then((response) => response.json())\n      .then(setResults);\n",
            "    const request = new AbortController();\n    fetch(address, { signal: request.signal })\n"
            "      .then((response) => response.json())\n      .then(setResults);\n    return () => request.abort();\n",
            "Each keystroke now aborts the request before it:\n\n```ts\nreturn () => request.abort();\n```",
        ),
    ],
    questions={
        "What makes the bundle so large?": "| Module | Size |\n|---|---|\n| charts | 212 kB |\n| locales | 148 kB |",
        "Check the product page for keyboard traps": "The size picker traps focus. Use a native `<select>` there.",
        "Why does the basket flicker on load?": "The server renders it empty, and the client reads `localStorage`.",
        "Draft release notes for the new filters": "### New\n\n- Filter by size and colour\n- Filters stay in the URL",
    },
    stumbles={
        "npm run build": ("error TS2307: Cannot find module './generated/schema'", "npm run codegen"),
        "npm test": ("Error: listen EADDRINUSE: address already in use :::4173", "npm run preview:stop"),
    },
)

TILES = Project(
    name="tile-server",
    brief="Write a small cache for rendered map tiles",
    files={
        "src/cache.rs": """use std::collections::HashMap;

pub struct TileCache {
    tiles: HashMap<TileId, Vec<u8>>,
}

impl TileCache {
    pub fn insert(&mut self, id: TileId, png: Vec<u8>) {
        self.tiles.insert(id, png);
    }
}
"""
    },
    check="cargo test",
    passed="test result: ok. 31 passed; 0 failed; 0 ignored",
    changes=[
        Change(
            "Memory grows without bound under load. Cap the tile cache",
            "src/cache.rs",
            "        self.tiles.insert(id, png);\n",
            "        if self.tiles.len() >= MAX_TILES {\n            self.evict_oldest();\n        }\n"
            "        self.tiles.insert(id, png);\n",
            "The cache now evicts its oldest tile when it is full:\n\n```rust\nif self.tiles.len() >= MAX_TILES {\n"
            "    self.evict_oldest();\n}\n```",
            "thread 'cache::stays_bounded' panicked at src/cache.rs:41:9:\nassertion failed: cache.len() <= 4096",
        )
    ],
    questions={
        "Profile rendering at zoom 14": "Label placement takes **61 %** of the time, mostly in collision checks.",
        "Explain the seams between tiles": "Lines are clipped at the edge. Render a buffer of 8 pixels, then crop.",
        "Is the cache safe to share between threads?": "Only behind a lock, since `insert` takes `&mut self`.",
    },
    stumbles={"cargo build --release": ("error: failed to run custom build command for `proj-sys`", "make deps")},
)

INFRA = Project(
    name="infra",
    brief="Describe the checkout service's deployment",
    files={
        "deploy/checkout.yaml": """apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 2
"""
    },
    check="make validate",
    passed="7 resources found, all valid",
    changes=[
        Change(
            "Deploys drop requests. Keep every replica up during a rollout",
            "deploy/checkout.yaml",
            "  replicas: 2\n",
            "  replicas: 3\n  strategy:\n    rollingUpdate:\n      maxUnavailable: 0\n",
            "With `maxUnavailable: 0`, an old pod leaves only when its successor is ready.",
        )
    ],
    questions={
        "Why did last night's backup take four hours?": "It overlapped with the weekly vacuum. Move one of them.",
        "Which alerts fire most and mean least?": "`DiskWillFill` fired 41 times, and none needed any action.",
    },
    stumbles={"terraform plan": ("Error: Inconsistent dependency lock file", "terraform init -upgrade")},
)

PROJECTS = [CHECKOUT, STOREFRONT, TILES, INFRA]
