"""The function symbols of family models, and the alignment columns that each one stands for.

Columns are written in the paper's one-letter encoding. I is an inserted residue. An unpaired
column is M if matched and D if deleted. A pair is P..K if both its sides are matched, L..r or l..R
if only the left or the right one is, and b..g if neither is.
"""

from gramc.adp import Signature

# `_` marks the columns of a nonterminal argument.
COLUMNS = {
    # G5M, as in the paper.
    "nil": "",
    "ins": "I_",
    "mat": "M_",
    "del": "D_",
    "PK": "P_K_",
    "Lr": "L_r_",
    "lR": "l_R_",
    "bg": "b_g_",
    # Infernal's states also work from the right, and split only in `bif`.
    "insR": "_I",
    "matR": "_M",
    "delR": "_D",
    "pair": "P_K",
    "pairL": "L_r",
    "pairR": "l_R",
    "gap": "b_g",
    "bif": "__",
}

CONSUMING = "IMPKLR"

SORTS = {
    function: "".join("V" if x == "_" else "a" for x in columns if x in "_" + CONSUMING)
    for function, columns in COLUMNS.items()
}

FAMILY = Signature(**SORTS)
