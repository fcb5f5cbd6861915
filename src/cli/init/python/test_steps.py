"""Run these with pytest. They need the package `stepwell`, and use a database of their own."""

from stepwell.testing import Site


def test_a_name_is_greeted_and_a_single_letter_is_not() -> None:
    with Site() as site:
        assert site.run("hello", "world").env["greeting"] == "Hello, world"
        assert site.run("hello", "x").state == "too_short"
