"""Choose a summary's sentences so that they cover the most of a text within a budget of words."""

import collections
import re

from streamlearn.inference import FactorGraph

SENTENCES = [
    "A storm closed the harbour and flooded the coast road on Monday.",
    "The harbour stayed closed all day as the storm grew.",
    "Engineers found a crack in the old bridge after the flood.",
    "They expect the bridge repairs to take a month.",
    "Until the repairs end, a ferry will carry traffic across the river.",
    "The ferry last carried traffic forty years ago.",
    "Shops along the coast road opened late.",
    "The council will pay for the repairs and the ferry.",
]
BUDGET = 35

terms = [set(re.findall(r"[a-z]{4,}", sentence.lower())) for sentence in SENTENCES]
counts = collections.Counter(term for found in terms for term in sorted(found))
lengths = [len(sentence.split()) for sentence in SENTENCES]

graph = FactorGraph()
chosen = [graph.add_variable([0, -0.01 * length]) for length in lengths]
graph.add_budget(chosen, lengths, BUDGET)

# A term that recurs earns its count once, if some sentence that has it is chosen.
for term, count in counts.items():
    if count > 1:
        covered = graph.add_variable([0, count])
        holders = [variable for variable in chosen if term in terms[variable]]
        graph.add_at_least_one([covered, *holders], negated=[covered])

# "They" makes no sense without the sentence before it.
graph.add_at_least_one([chosen[3], chosen[2]], negated=[chosen[3]])

for exact in (False, True):
    solution = graph.solve(exact=exact)
    print(
        f"{exact=}: {solution.status}, {solution.value:.2f} of at most {solution.upper_bound:.2f}"
    )
print(*(SENTENCES[i] for i in chosen if solution.states[i]), sep="\n")
