"""The steps of the machines in state_machines/."""

import stepwell


def greet(item: stepwell.Item) -> stepwell.Answer:
    """What a step returns is added to the item's env. An `outcome` chooses where the item goes."""
    name = item["key"]
    if len(name) < 2:
        return {"outcome": "short"}
    print("greeting", name)
    return {"greeting": f"Hello, {name}"}
