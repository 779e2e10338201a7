"""A two-stage training run: colours, symmetries, views, their tables, and then the second look."""

import math
from dataclasses import replace
from itertools import count

import numpy as np
from bitspot.detectors.calibration import REFERENCE_FRAME
from bitspot.detectors.look import FEWEST_CANDIDATES, MAX_CANDIDATES
from bitspot.detectors.model import MAX_TABLES, Label, Model
from bitspot.detectors.modelfile import to_bytes
from bitspot.ga.job import Job, Plan
from bitspot.ga.twostage.choices import BUILDS, design_for
from bitspot.ga.twostage.colours import choose_colour_planes
from bitspot.ga.twostage.lessons import Teacher
from bitspot.ga.twostage.poses import Symmetry, match, object_poses, varied
from bitspot.ga.twostage.proposer import Proposer, propose, recalls
from bitspot.ga.twostage.school import CHUNK, School
from bitspot.ga.twostage.shelf import Library, Shelf, balanced
from bitspot.ga.twostage.view_table import ViewTable
from bitspot.ga.twostage.views import find_symmetry, find_views

_ROUNDS = 4
_LESSONS_PER_SAMPLE = 100  # in each round
_FEWEST_CHUNKS = 12  # even when told to stop, since an untrained look finds nothing
_SHELF_SIZE = 24  # px; the smallest object needs no more, so larger photos are shrunk
_VIEWS = (1, 3)
_VIEW_GAIN = 0.02  # of the objects; less is not worth the time of more tables
_VIEW_OBJECTS, _JUDGED_PHOTOS = 4000, 300
_CANDIDATE_WORTH = 1e-4  # the share of the objects that one more candidate per photo is worth
_LOOKS = 3


def train_two_stage(job: Job) -> Model:
    return _Run(job).model()


class _Run:
    def __init__(self, job: Job) -> None:
        self._job, self._plan = job, Plan()
        recipe, plan = job.recipe, self._plan
        self._rounds, design = recipe.rounds or _ROUNDS, design_for(job, plan)
        self._smallest, shrink = design.smallest, max(design.smallest / _SHELF_SIZE, 1)
        reason = f"the photos {'have' if job.facts.colour else 'lack'} it"
        colour = plan.choose("colour", job.facts.colour, reason, False if recipe.grey else recipe.colour)
        job.progress("finding views", 0, 1 + self._rounds)
        self._library = Library(
            job.training, job.facts.names, shrink, colour, job.memory.samples, job.threads
        )
        self._photo_area = shrink**2 * float(self._shelf.sizes.prod(axis=1).mean())
        colours = choose_colour_planes(self._shelf, design.augment, self._rng(0)) if colour else ()
        self._design = design._replace(planes=design.planes + colours, smallest=design.smallest / shrink)
        self._symmetry = self._choose_symmetry()

    @property
    def _shelf(self) -> Shelf:
        return self._library.shelf(0)

    def _rng(self, *step: int) -> np.random.Generator:
        return np.random.default_rng([self._job.recipe.seed, *step])

    def model(self) -> Model:
        job = self._job
        labels = tuple(Label(label.name, label.rivals) for label in job.facts.labels)
        if job.recipe.second_look is False:
            first = self._sized(self._tables_by_label())
            return replace(first, labels=labels, training={"plan": self._plan.entries})
        proposer, per_photo = self._choose_views()
        proposer.raise_floors(self._shelf, per_photo)
        per_frame = min(math.ceil(per_photo * math.prod(REFERENCE_FRAME) / self._photo_area), MAX_CANDIDATES)
        self._plan.choose("candidates", per_frame, "per 640x480; more would reach few more objects")
        first = self._sized(proposer)

        def with_look(school: School) -> Model:
            look = school.look(_LOOKS, per_frame)
            self._plan.choose("second look", f"{look.weight_bytes:,} bytes", "the largest within the budget")
            return replace(first, labels=labels, look=look, training={"plan": self._plan.entries})

        for build in BUILDS:
            school = School(build, len(labels), self._design.colour_tests, [job.recipe.seed, 1])
            if len(to_bytes(with_look(school))) <= job.room:
                self._teach(school, proposer, per_photo)
                return with_look(school)
        needed = len(to_bytes(with_look(school))) - job.room
        raise ValueError(f"these tables and a second look need a budget of {needed:,} more bytes")

    def _sized(self, proposer: Proposer) -> Model:
        return proposer.model(lambda aspect: self._job.recipe.min_size or self._smallest * math.sqrt(aspect))

    def _choose_symmetry(self) -> Symmetry:
        facts, plan = self._job.facts, self._plan
        partners, turns = find_symmetry(self._shelf, len(facts.labels), self._rng(2))
        # The names of a left and right pair say more than their looks.
        pairs = {label.name: label.partners[0] for label in facts.labels if label.partners}
        mirrored = tuple(
            facts.names.index(pairs[name]) if pairs.get(name) in facts.names else partners.in_mirror[index]
            for index, name in enumerate(facts.names)
        )
        alike = partners.alike and set(pairs.values()) <= set(facts.names)
        reason = f"mirror images {'look' if alike else 'do not look'} like the objects"
        mirror = plan.choose("mirror", alike, reason, self._job.recipe.mirror)
        plan.choose(
            "any angle", turns, f"turned objects {'look' if turns else 'do not look'} like the others"
        )
        return Symmetry(mirrored if mirror else None, turns)

    def _proposer(self, labels: list[int | None], views: int) -> Proposer:
        """Train this many views for each of the labels; None stands for all of them together."""
        job, shelf, rng = self._job, self._shelf, self._rng(3, views)
        objects = shelf.objects
        # An object far under the smallest size would only blur the tables.
        seen = np.sqrt(objects["width"] * objects["height"]) > 0.7 * self._design.smallest
        chances = balanced(objects) * np.where(seen, 1, 1e-3)
        poses = varied(
            object_poses(rng.choice(objects, _VIEW_OBJECTS, p=chances / chances.sum())), self._symmetry, rng
        )
        kinds = match(shelf, poses, self._symmetry)["label"]
        tables = [
            ViewTable(view, label, self._design, job.backend)
            for label in labels
            for view in find_views(shelf, poses[kinds == label] if label in kinds else poses, views, rng)
        ]
        proposer = Proposer(tables, self._design, job.backend, job.threads)
        proposer.train(shelf, self._rounds, [job.recipe.seed, 4, views], job.should_stop)
        return proposer

    def _tables_by_label(self) -> Proposer:
        labels = len(self._job.facts.labels)
        views = self._plan.choose(
            "views", 1, "per label, unless --views asks for more", self._job.recipe.views
        )
        if labels * views > MAX_TABLES:
            raise ValueError(
                f"a model has at most {MAX_TABLES} tables, and {labels} labels in {views} views need more"
            )
        return self._proposer(list(range(labels)), views)

    def _choose_views(self) -> tuple[Proposer, int]:
        """Return the first stage that is most worth its time, and the candidates per photo that it needs."""
        job, shelf = self._job, self._shelf
        crowd = max(int(np.bincount(shelf.objects["photo"]).max()), 1)
        counts = np.geomspace(FEWEST_CANDIDATES, max(300, 6 * crowd), 10).astype(int).tolist()
        costs = _CANDIDATE_WORTH * np.array(counts) * min(20 / crowd, 1)
        photos = self._rng(5).permutation(np.unique(shelf.objects["photo"]))[:_JUDGED_PHOTOS]
        tried: list[tuple[float, Proposer, int, float]] = []
        for views in [job.recipe.views] if job.recipe.views else _VIEWS:
            proposer = self._proposer([None], views)
            found = propose(job.backend.scanner(proposer.model()), shelf, photos, counts[-1], job.threads)
            reached = recalls(shelf, photos, found, counts)
            best = int(np.argmax(reached - costs))
            tried.append(
                (reached[best] - costs[best] - _VIEW_GAIN * len(tried), proposer, best, reached[best])
            )
            if reached[best] > 1 - _VIEW_GAIN or job.should_stop() or job.room < 20_000:
                break
        _, proposer, best, share = max(tried, key=lambda one: one[0])
        self._plan.choose("views", len(proposer.tables), f"their candidates reach {share:.0%} of the objects")
        # Other photos are harder than those trained on.
        return proposer, counts[best] * 3 // 2

    def _teach(self, school: School, proposer: Proposer, per_photo: int) -> None:
        """Teach in rounds, each on one shelf. There are more than were asked for if the shelves need them."""
        job, network = self._job, school.network
        chunks = max(self._rounds * _LESSONS_PER_SAMPLE * self._design.samples // CHUNK, _FEWEST_CHUNKS)
        rounds = max(self._rounds, self._library.count)
        course = np.linspace(0, 1, max(chunks, rounds) + 1)
        edges = [(len(course) - 1) * number // rounds for number in range(rounds + 1)]
        taught = count()

        def should_stop() -> bool:
            return next(taught) >= _FEWEST_CHUNKS and job.should_stop()

        for number in range(rounds):
            job.progress(f"second look, round {number + 1} of {rounds}", 1 + number, 1 + rounds)

            def teach(number: int = number) -> dict[str, np.ndarray]:
                shelf, rng = self._library.shelf(number % self._library.count), self._rng(6, number)
                scanner = job.backend.scanner(proposer.shifted(rng))
                found = propose(scanner, shelf, range(shelf.photos), per_photo, job.threads)
                teacher = Teacher(shelf, found.poses, self._symmetry, self._design.augment)
                school.teach(
                    shelf,
                    teacher,
                    course[edges[number] : edges[number + 1] + 1],
                    rng,
                    job.threads,
                    should_stop,
                )
                return network.state()

            network.restore(job.journal.arrays(teach, job.should_stop))
            if number < rounds - 1 and job.should_stop():
                return
