"""Random chains of selections, and what NumPy makes of them."""

import numpy as np

INTEGER_TYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">i4"]


def counting(shape, dtype="i4"):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def random_array(rng, size, shape, faulty):
    values = np.array([rng.randrange(-size, size) if size else 0 for _ in np.ndindex(*shape)], int)
    if rng.random() < 0.4 and size:
        values = np.sort(values % size)[:: rng.choice([1, -1])]
    if faulty and values.size:
        values[-1] = rng.choice([size, -size - 1])
    dtype = rng.choice(INTEGER_TYPES if (values >= 0).all() else INTEGER_TYPES[:4])
    values = values.astype(dtype).reshape(shape)
    return values.tolist() if rng.random() < 0.3 and len(shape) == 1 else values


def random_term(rng, sizes, common_shape, faults):
    """A term for the first of `sizes` and perhaps more, and how many it takes."""
    size, faulty = sizes[0], rng.random() < faults
    kind = rng.choices(["slice", "integer", "array", "runs", "mask"], [10, 3, 5, 1, 2])[0]
    if kind == "integer" and (size or faulty):
        return rng.choice([size, -size - 1]) if faulty else rng.randrange(-size, size), 1
    if kind == "array" and (size or faulty):
        shape = [rng.choice([1, n, n]) for n in common_shape[rng.randrange(len(common_shape)) :]]
        return random_array(rng, size, shape, faulty), 1
    if kind == "runs" and size:
        return np.concatenate([np.arange(rng.randrange(size), size) for _ in range(2)]), 1
    if kind == "mask":
        shape = [n + faulty for n in sizes[: rng.choice([1, 1, 2])]]
        mask = np.array([rng.random() < 0.6 for _ in np.ndindex(*shape)], bool)
        return mask.reshape(shape), len(shape)
    start, stop = (rng.choice([None, None, rng.randint(-size - 2, size + 2)]) for _ in range(2))
    return slice(start, stop, 0 if faulty else rng.choice([None, None, 1, 2, 3, -1, -2, 7])), 1


def random_key(rng, shape, faults):
    common_shape = [rng.choice([0, 1, 2, 3, 3, 4, 4, 5]) for _ in range(rng.choice([1, 1, 1, 2]))]
    terms, d, has_ellipsis = [], 0, False
    while d < len(shape) and (has_ellipsis or rng.random() < 0.85):
        if not has_ellipsis and rng.random() < 0.12:
            term, used, has_ellipsis = ..., rng.randint(0, len(shape) - d), True
        else:
            term, used = random_term(rng, shape[d:], common_shape, faults)
        terms.append(term)
        d += used
    for extra, chance in [
        (None, 0.15),
        (True, 0.02),
        (False, 0.005),
        (0, faults),
        (1.5, faults / 4),
    ]:
        if rng.random() < chance:
            terms.insert(rng.randint(0, len(terms)), extra)
    return terms[0] if len(terms) == 1 and rng.random() < 0.5 else tuple(terms)


def spell_out(array, key):
    """The terms with the ellipsis expanded, each with the number of dimensions that it takes."""
    terms = []
    for term in key if isinstance(key, tuple) else (key,):
        if term is not None and term is not ... and not isinstance(term, slice):
            term = np.asarray(term, int if isinstance(term, list) and not term else None)
            if term.dtype.kind not in "biu":
                raise IndexError
        is_mask = isinstance(term, np.ndarray) and term.dtype == bool
        terms.append((term, term.ndim if is_mask else int(term is not None and term is not ...)))
    rest = array.ndim - sum(used for _, used in terms)
    if rest < 0:
        raise IndexError
    at = next((i for i, (term, _) in enumerate(terms) if term is ...), len(terms))
    return terms[:at] + [(slice(None), 1)] * rest + terms[at + 1 :]


def outer(array, key):
    """NumPy, one term at a time."""
    done = 0
    for term, used in spell_out(array, key):
        kept = array.ndim - done - used
        array = array[(*[slice(None)] * done, term, ...)]
        done = array.ndim - kept
    return array


def vectorized(array, key):
    """An integer and a new axis in front make NumPy put the arrays' dimensions first."""
    terms = key if isinstance(key, tuple) else (key,)
    result = array[None][(0, None, *terms)]
    arrays = [term for term, _ in spell_out(array, key) if isinstance(term, np.ndarray)]
    return result.squeeze(max((1 if a.dtype == bool else a.ndim for a in arrays), default=0))


def select(array, mode, key):
    if not isinstance(array, np.ndarray):
        return (array if mode == "plain" else getattr(array, mode))[key]
    if mode == "plain":
        return np.asarray(array[key])
    return np.asarray((outer if mode == "oindex" else vectorized)(array, key))


def random_step(rng, shape, faults=0.0):
    return rng.choice(["plain", "plain", "oindex", "vindex"]), random_key(rng, shape, faults)


def random_chain(rng, view, array):
    """Takes the same valid steps on a view and on an array."""
    for _ in range(rng.randint(1, 3)):
        step = random_step(rng, array.shape)
        try:
            selected = select(array, *step)
        except IndexError:
            continue
        if selected.size < 100_000:
            view, array = select(view, *step), selected
        if rng.random() < 0.1:
            view, array = view.T, array.T
    return view, array


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
