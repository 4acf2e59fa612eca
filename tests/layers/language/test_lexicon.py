from layers.language.lexicon import LONGEST_TEXT, recent


def test_a_short_text_is_read_once_for_each_argument_and_a_long_one_is_not_kept():
    read = []

    @recent
    def ending(text, length):
        read.append(len(text))
        return text[-length:]

    long = "a" * LONGEST_TEXT + "b"
    asked = [("tea", 1), ("tea", 1), ("tea", 2), (long, 1), (long, 1)]
    assert [ending(*one) for one in asked] == ["a", "a", "ea", "b", "b"]
    assert read == [3, 3, len(long), len(long)]
