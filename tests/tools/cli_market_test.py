#!/usr/bin/python3 -B
"""Matrix Market files and vectors, through the inlay program. Run it as cli_test.py is."""

import sys

import cli_harness
import numpy as np
from cli_harness import inlay, on_ranks

BANNER = "%%MatrixMarket matrix "
CLEAN = BANNER + "coordinate real general\n2 3 3\n1 1 1500\n2 2 -0.25\n1 3 0.0007\n"
MEANT = np.array([[1500, 0, 0.0007], [0, -0.25, 0]])


def market(matrix, layout, field, symmetry):
    """The file of a matrix that has that symmetry, by the format's definition."""
    rows, columns = matrix.shape
    first = {"general": -columns, "skew-symmetric": 1}.get(symmetry, 0)
    lines = []
    for j in range(columns):
        for i in range(max(0, j + first), rows):
            value = matrix[i, j]
            words = {"pattern": [], "complex": [value.real, value.imag]}.get(field, [value.real])
            words = [str(int(word)) if field == "integer" else str(float(word)) for word in words]
            if layout == "array":
                lines.append(" ".join(words))
            elif value != 0:
                lines.append(" ".join([str(i + 1), str(j + 1), *words]))
    sizes = f"{rows} {columns}" + f" {len(lines)}" * (layout == "coordinate")
    return "\n".join([f"{BANNER}{layout} {field} {symmetry}", sizes, *lines, ""])


class Case(cli_harness.Case):
    def read(self, contents, columns, launch=inlay, flags=""):
        """The matrix in such a file: its product with the identity."""
        (self.folder / "A.mtx").write_bytes(
            contents.encode() if isinstance(contents, str) else contents
        )
        np.save(self.folder / "I.npy", np.eye(columns))
        self.execute(launch(f"gemm A.mtx I.npy -o C.npy {flags}"))
        return np.load(self.folder / "C.npy")

    def assert_same(self, found, expected):
        self.assertEqual(found.shape, expected.shape)
        self.assertTrue(np.array_equal(found, expected), f"{found} is not {expected}")


class Market(Case):
    def make(self, size, field, symmetry):
        random = np.random.default_rng(size)
        shape = (size, size + 2 * (symmetry == "general"))
        matrix = random.integers(-4, 5, shape) / (1 if field == "integer" else 4)
        if field == "complex":
            matrix = matrix + 1j * random.integers(-4, 5, shape)
        if symmetry != "general":
            mirror = matrix.conj().T if symmetry == "hermitian" else matrix.T
            matrix = matrix - mirror if symmetry == "skew-symmetric" else matrix + mirror
        return 1.0 * (matrix != 0) if field == "pattern" else matrix

    def test_every_kind(self):
        for layout in ["array", "coordinate"]:
            for field in ["real", "integer", "complex", "pattern"]:
                for symmetry in ["general", "symmetric", "skew-symmetric", "hermitian"]:
                    if field == "pattern" and (layout == "array" or symmetry == "skew-symmetric"):
                        continue
                    with self.subTest(f"{layout} {field} {symmetry}"):
                        matrix = self.make(5, field, symmetry)
                        text = market(matrix, layout, field, symmetry)
                        self.assert_same(self.read(text, matrix.shape[1]), matrix)

    def test_many_chunks_on_several_ranks(self):
        for layout, symmetry in {"array": "skew-symmetric", "coordinate": "hermitian"}.items():
            matrix = self.make(700, "complex", symmetry)
            text = market(matrix, layout, "complex", symmetry)
            self.assertGreater(len(text), 4 << 19)
            self.assert_same(self.read(text, 700, lambda words: on_ranks(3, words), "-t 7"), matrix)
        lines = text.split("\n")
        row, column, *value = lines[5].split()
        lines[-9] = " ".join([column, row, *value])
        (self.folder / "A.mtx").write_text("\n".join(lines))
        for command in [inlay("gemm A.mtx I.npy"), on_ranks(3, "gemm A.mtx I.npy -t 7")]:
            self.assert_refused(command, 2, f"A.mtx, line {len(lines) - 8}:", "both triangles")

    def test_repeats_are_summed_in_the_order_of_the_file(self):
        random = np.random.default_rng(5)
        count = 120_000  # several chunks
        pairs = np.sort(random.integers(0, 6, (2, count)), axis=0)
        values = random.normal(size=count) * 10.0 ** random.integers(-8, 8, count)
        lines = [f"{i + 1} {j + 1} {float(value)!r}\n" for i, j, value in zip(*pairs, values)]
        upper = np.zeros((6, 6))
        np.add.at(upper, tuple(pairs), values)
        for symmetry, matrix in {
            "general": upper,
            "symmetric": upper + np.triu(upper, 1).T,
        }.items():
            text = f"{BANNER}coordinate real {symmetry}\n6 6 {count}\n" + "".join(lines)
            self.assert_same(self.read(text, 6, lambda words: on_ranks(3, words), "-t 1"), matrix)

    def test_repeats_of_an_integer_are_not_rounded_unasked(self):
        head = BANNER + "coordinate integer general\n1 1 3\n"
        (self.folder / "one.mtx").write_text(head + "1 1 1\n1 1 -1\n1 1 1\n")
        (self.folder / "A.mtx").write_text(head + f"1 1 {2**53}\n1 1 1\n1 1 -2\n")
        self.assert_refused(inlay("gemm A.mtx one.mtx"), 2, "2^53")
        (self.folder / "A.mtx").write_text(head + f"1 1 {2**53}\n1 1 -2\n1 1 1\n")
        self.execute(inlay("gemm A.mtx one.mtx -o C.npy"))
        self.assertEqual(int(np.load(self.folder / "C.npy")[0, 0]), 2**53 - 1)

    def test_files_as_people_save_them(self):
        variants = {
            "CRLF": CLEAN.replace("\n", "\r\n"),
            "CR": CLEAN.replace("\n", "\r"),
            "a byte-order mark": "\ufeff" + CLEAN,
            "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
            "big-endian UTF-16": ("\ufeff%\U0001f600\n" + CLEAN).encode("utf-16-be"),
            "capitals": CLEAN.upper(),
            "small letters": CLEAN.lower(),
            "tabs": CLEAN.replace(" ", "\t"),
            "no-break spaces": CLEAN.replace(" ", "\xa0"),
            "those in UTF-16": CLEAN.replace(" ", "\xa0").encode("utf-16"),
            "padding": CLEAN.replace("\n", "  \n ").replace(" 1 ", "   1 "),
            "blank lines": "\n" + CLEAN.replace("\n", "\n\n \n"),
            "comments": CLEAN.replace("\n", "\n% größe\n").replace("1500", "1500 % big"),
            "a long comment": CLEAN.replace("\n", "\n%" + "x" * 100000 + "\n", 1),
            "no last newline": CLEAN.rstrip(),
            "exponents": CLEAN.replace("1500", "+1.5D+03").replace("0.0007", "7.d-4"),
            "a bare exponent": CLEAN.replace("1500", "0.15+004").replace("-0.25", "-.25E0"),
            "decimal commas": CLEAN.replace(".", ","),
        }
        for name, contents in variants.items():
            with self.subTest(name):
                self.assert_same(self.read(contents, 3), MEANT)

    def test_faults_are_named_with_their_line(self):
        symmetric = BANNER + "coordinate real symmetric\n2 2 2\n"
        faults = {
            CLEAN.replace("1500", "1,500"): ["line 3:", "'1,500' is ambiguous"],
            CLEAN.replace("1500", "1.500").replace("-0.25", "-0,25"): ["line 4:", "3 has a point"],
            CLEAN.replace("1500", "1\xa0500"): ["line 3:", "found 4 words"],
            CLEAN.replace("1500", "15OO"): ["line 3:", "not a number"],
            CLEAN.replace("1500", "1e400"): ["line 3:", "too large"],
            CLEAN.replace("1500", "1 500"): ["line 3:", "found 4 words"],
            CLEAN.replace("2 2 -", "0 2 -"): ["line 4:", "count from 1"],
            CLEAN.replace("2 2 -", "2 4 -"): ["line 4:", "past the last column"],
            CLEAN.replace("1500", "0x10"): ["line 3:", "not a number"],
            CLEAN.replace("1500", "1500,"): ["line 3:", "not a number"],
            CLEAN.replace("1500", "15e"): ["line 3:", "not a number"],
            CLEAN.replace("1500", "15+002"): ["line 3:", "not a number"],
            CLEAN.replace("1500", "1e308").replace("2 2 -0.25", "1 1 1e308"): ["line 4:", "sum"],
            CLEAN + "2 1 1\n": ["line 6:", "more entries than the 3"],
            CLEAN.replace("2 3 3", "2 3 4"): ["ends after 3 of the 4"],
            CLEAN.replace("2 3 3", "2 3"): ["line 2:", "expected the sizes"],
            CLEAN.replace("2 3 3", "2 3 1000000000000"): ["line 2:", "truncated"],
            CLEAN.replace("real", "integer"): ["line 4:", "not a whole number"],
            CLEAN.replace("real", "quaternion"): ["line 1:", "'quaternion'"],
            CLEAN.replace("general", "symmetric"): ["line 2:", "square"],
            CLEAN.split("\n", 1)[1]: ["up to line 1 it has no banner"],
            symmetric + "2 1 1\n1 2 1\n": ["line 4:", "one triangle"],
            BANNER + "array real general\n100000000 100000000\n1\n": ["line 2:", "truncated"],
            BANNER + "array complex hermitian\n1 1\n1 2\n": ["line 3:", "is not real"],
            "": ["is empty"],
        }
        for contents, words in faults.items():
            with self.subTest(words):
                (self.folder / "A.mtx").write_text(contents)
                command = inlay("gemm A.mtx A.mtx --trans NT -o A.mtx")
                self.assert_refused(command, 2, "A.mtx", *words)

    def test_decimal_marks_that_mix_far_apart_are_refused(self):
        lines = ["1,5"] * 999_999 + ["1.500"]
        text = BANNER + "array real general\n1000 1000\n" + "\n".join(lines)
        (self.folder / "A.mtx").write_text(text)
        self.assert_refused(on_ranks(3, "gemm A.mtx A.mtx"), 2, "line 1000002:", "line 3 a comma")

    def test_an_output_is_not_given_the_name_of_another_format(self):
        for name in ["C.csv", "C.mtx.gz", "C.NPZ", "-"]:
            self.assert_refused(inlay(f"gemm -N 2 -o {name}"), 2, "cannot write")
            self.assertFalse((self.folder / name).exists())

    def test_a_header_that_claims_more_than_memory_is_refused(self):
        (self.folder / "A.mtx").write_text(
            BANNER + "coordinate real general\n100000000 100000000 0"
        )
        self.assert_refused(inlay("gemm A.mtx A.mtx"), 1, "A.mtx, line 2:", "out of memory")

    def test_output_reads_back_exactly_and_may_replace_an_input(self):
        for letter, dtype in {"s": np.float32, "z": np.complex128}.items():
            random = np.random.default_rng(2)
            matrix = random.normal(size=(9, 4)) * 10.0 ** random.integers(-30, 30, (9, 4))
            matrix = (matrix * (1 + 3j) if letter == "z" else matrix).astype(dtype)
            np.save(self.folder / "A.npy", matrix)
            np.save(self.folder / "I.npy", np.eye(4, dtype=dtype))
            self.execute(on_ranks(2, "gemm A.npy I.npy -o A.mtx -t 2"))
            self.execute(inlay(f"gemm A.mtx I.npy -o A.mtx --type {letter}"))
            numbers = np.loadtxt(self.folder / "A.mtx", matrix.real.dtype, skiprows=2)
            self.assert_same(numbers.view(dtype).reshape(4, 9).T, matrix)


class Vectors(Case):
    def test_they_multiply_as_in_numpy(self):
        arrays = {"M": np.arange(12.0).reshape(3, 4), "r": np.arange(3), "c": np.arange(4) > 1}
        arrays["h"] = np.array([0.5, -2, 6e-8, 1000], np.float16)
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        for left, right in ["Mc", "rM", "rr", "Mh"]:
            self.execute(on_ranks(2, f"gemm {left}.npy {right}.npy -o C.npy -t 1 -x"))
            self.assert_same(
                np.load(self.folder / "C.npy"), np.asarray(arrays[left] @ arrays[right])
            )
        self.assert_refused(inlay("gemm M.npy r.npy"), 2, "r.npy, a vector,", "3 x 1")


if __name__ == "__main__":
    sys.exit(cli_harness.main())
