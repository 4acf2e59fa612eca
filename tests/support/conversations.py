"""What a long conversation is made of."""

NAMED = {"user_id": "ada", "conversation_id": "c"}
DECIDED = "We decided to hold the party in the barn."


def chatter(count):
    return [
        {"role": ("user", "assistant")[n % 2], "text": f"Some passing thought about napkin {n}, of no weight."}
        for n in range(count)
    ]
