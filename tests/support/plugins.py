"""Installing a plugin in a home's `site` folder, which a test puts on PYTHONPATH."""


def install(home, name, entries):
    home.write(f"site/{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    lines = "".join(f"{key} = {value}\n" for key, value in entries.items())
    home.write(f"site/{name}-1.dist-info/entry_points.txt", f"[backtrail.agents]\n{lines}")
