"""Prompts on which a hook should recall nothing. They are invented, and model-labelled."""

SMALL_TALK = [
    *("go on", "Go ahead.", "continue", "yes", "ok thanks", "looks good to me", "Fix it please.", "try again"),
    *("Run the tests and commit.", "commit and push", "What do we do?", "Anything else to watch for?", "undo that"),
    *("that didn't work", "the tests are still failing", "keep going until all tests pass", "explain this code"),
    *("open a pull request", "use the second option", "can you make it simpler?", "add a test for that", "/compact"),
    *("no, revert the last change", "summarize what you changed", "create a new branch and commit", "继续", "weiter"),
    *("why is it failing now?", "show me the diff", "I get the same error", "do it", "sounds right, ship it"),
    *("remove the comments you added", "read the file again and check your work", "wait, stop", "what's next?"),
]
OTHER_SUBJECTS = [
    "write a haiku about autumn rain",
    "what is the capital of Mongolia?",
    "give me a recipe for lentil soup",
    "translate the welcome page into Portuguese",
    "port the ray tracer's shadow pass to Vulkan",
    "add a high score table to the snake game",
    "parse MIDI files and print each track's tempo",
    "draw a Sankey diagram of household spending",
    "why does the Arduino servo jitter at low voltage?",
    "implement a red-black tree in Haskell",
    "set up a Bluetooth heart rate monitor on the watch",
    "convert this LaTeX thesis to two columns",
    "the chess engine misses en passant captures",
    "generate a crossword from a list of words",
    "write an Excel formula for compound interest",
    "rename the Widget class to Gadget everywhere",
    "add a breadcrumb bar to the settings page",
    "users want to upload an avatar and crop it to a circle",
    "write a Kafka consumer for the telemetry topic",
    "the server should send a birthday greeting to each user",
    "plot the orbit of Mars with matplotlib",
    "add keyboard shortcuts to the image viewer",
    "how do I tune a guitar to drop D?",
    "帮我写一个贪吃蛇游戏",
]
LONG = [
    """I want to build a small planner for our community garden. Each plot has an owner, a size and a list of crops, and
    the page should show a calendar of sowing and harvest dates. Users sign up with a name only. Please store the data
    in a single JSON file, keep the server simple, add a few tests, and make sure that errors are shown clearly. When a
    frost is forecast, send a reminder. Don't add dependencies, and commit on a new branch when the build passes.""",
    """Here is the plan for the synthesizer. First read the oscillator module and the envelope, then add a low-pass
    filter with resonance. The audio thread must never allocate or lock. Presets load from a folder at start-up, and a
    missing one should log a warning, not crash. Keep the public API as it is, update the docs, run the full suite,
    and open a pull request with a short description of each change and of anything that you were unsure about.""",
    """Review chapter three of my novel. The lighthouse keeper finds a letter from his brother, who left the island
    twenty years before, and must decide whether to row out in the storm. I worry that the pace is slow in the middle,
    that the dialogue is stiff, and that the order of the flashbacks is confusing. Mark each page that you would cut,
    limit your notes to ten lines, and keep my voice.""",
    """Traceback (most recent call last): File "/home/me/tides/predict.py", line 88, in harmonic_fit
    amplitudes = solve(design_matrix, heights) File "/usr/lib/python3/site-packages/scipy/linalg/basic.py", line 220,
    in solve raise LinAlgError('Matrix is singular.') numpy.linalg.LinAlgError: Matrix is singular. This happens for
    two of the forty stations, only when the record is shorter than a lunar month. What is going on?""",
]
