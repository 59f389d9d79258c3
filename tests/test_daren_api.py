"""Everything that `daren` exports is documented."""

import inspect

import pytest

import daren


@pytest.mark.parametrize("name", daren.__all__)
def test_a_public_name_has_its_own_docstring_and_a_class_its_own_repr(name):
    public = getattr(daren, name)
    # A dataclass with no docstring is given its signature as one.
    assert public.__doc__ and not public.__doc__.startswith(f"{name}(")
    if inspect.isclass(public):
        assert public.__repr__ is not object.__repr__
