import threading

from lipread.pipeline.prefetch import prefetch


def test_it_works_as_far_ahead_as_it_is_told_and_no_further():
    items, reached = iter(range(100)), threading.Event()

    def size(item):
        if item == 19:
            reached.set()
        return 2

    ahead = prefetch(items, 10, size, ahead=3)
    assert next(ahead) == 0 and reached.wait(60)
    ahead.close()
    assert next(items) == 20
