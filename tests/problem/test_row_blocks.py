from hypothesis import given
from hypothesis import strategies as st

from mossart_opt.problem import row_blocks


@given(st.integers(0, 200), st.integers(0, 20), st.integers(1, 100), st.booleans())
def test_the_fewest_blocks_that_fit_hold_each_row_once(n, width, cells, even):
    blocks, most = row_blocks(n, width, cells, even), max(1, cells // max(width, 1))
    lengths = [block.stop - block.start for block in blocks]
    assert [row for block in blocks for row in range(block.start, block.stop)] == list(range(n))
    assert len(blocks) == -(-n // most) and max(lengths, default=0) <= most
    if n:
        assert max(lengths) - min(lengths) <= 1 if even else set(lengths[:-1]) <= {most}
