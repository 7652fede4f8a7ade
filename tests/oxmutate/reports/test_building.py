from oxmutate.mutants import Case, Mutant, Status, Verdict
from oxmutate.reports.building import build
from oxmutate.source import Source


def test_a_large_suite_is_listed_only_under_the_mutants_that_survive_it():
    cases = tuple(Case("t.py", f"test_{n}") for n in range(1001))
    mutant = Mutant(source=Source("a.py", "1"), start=0, end=1, mutator="M", replacement="2")
    report = build(
        [Verdict(mutant, Status.KILLED, cases, cases[0]), Verdict(mutant, Status.SURVIVED, cases)], cases
    )
    killed, survived = report["files"]["a.py"]["mutants"]
    assert ("coveredBy" in killed, killed["killedBy"], len(survived["coveredBy"])) == (False, ["0"], 1001)
