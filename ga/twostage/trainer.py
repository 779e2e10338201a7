"""A two-stage training run: colours, symmetries, views, their tables, and then the second look."""

import math
from dataclasses import replace
from itertools import count

import numpy as np
from bitspot.detectors.calibration import REFERENCE_FRAME
from bitspot.detectors.look import MAX_CANDIDATES
from bitspot.detectors.model import MAX_TABLES, Label, Model
from bitspot.detectors.modelfile import to_bytes
from bitspot.ga.job import Job, Plan
from bitspot.ga.twostage.choices import builds_for, candidates_per_photo, design_for, fixed_aspect
from bitspot.ga.twostage.colours import choose_colour_planes
from bitspot.ga.twostage.lessons import Teacher
from bitspot.ga.twostage.mining import mine
from bitspot.ga.twostage.poses import Symmetry, match, object_poses, varied
from bitspot.ga.twostage.proposer import Proposer, propose, reached
from bitspot.ga.twostage.school import CHUNK, School
from bitspot.ga.twostage.shelf import Library, Shelf, balanced
from bitspot.ga.twostage.view_table import ViewTable
from bitspot.ga.twostage.views import find_likeness, find_views

_ROUNDS = 4
_LESSONS_PER_SAMPLE = 125  # in each round
_FEWEST_CHUNKS = 12  # even when told to stop, since an untrained look finds nothing
_SHELF_SIZE = 18  # px; the smallest object needs no more, so larger photos are shrunk
_VIEWS = (1, 3)
_VIEW_GAIN = 0.01  # of the objects; less is not worth the time of more tables
_VIEW_OBJECTS, _JUDGED_PHOTOS = 4000, 300
_ROOM_FOR_VIEWS = 20_000  # bytes; under this, the second look needs them all
_MIRROR_LIKENESS = 0.5
_TURNED_FROM = (0.21, 0.32)  # likenesses at which no samples are turned, and the most
_MOST_TURNED = 0.35  # even objects seen from above have favourite angles, and a turned box is only a guess
_LOOKS, _MINING_SCALES = 3, 4


def train_two_stage(job: Job) -> Model:
    return _Run(job).model()


class _Run:
    def __init__(self, job: Job) -> None:
        self._job, self._plan = job, Plan()
        recipe, plan = job.recipe, self._plan
        self._rounds, design = recipe.rounds or _ROUNDS, design_for(job, plan)
        # Shrunk by whole octaves, a photo is what a scan reads.
        self._smallest, shrink = (
            design.smallest,
            2 ** max(math.floor(math.log2(design.smallest / _SHELF_SIZE)), 0),
        )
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
        if not job.recipe.has_second_look:
            first = self._sized(self._tables_by_label())
            return replace(first, labels=labels, training={"plan": self._plan.entries})
        per_photo = candidates_per_photo(job.facts, int(np.bincount(self._shelf.objects["photo"]).max()))
        # Large photos may be shrunk before a scan, and still hold as many objects.
        frames = min(self._photo_area / math.prod(REFERENCE_FRAME), 1)
        per_frame = min(math.ceil(per_photo / frames), MAX_CANDIDATES)
        self._plan.choose("candidates", per_frame, "per 640x480, from the objects' size and crowding")
        proposer = self._choose_views(per_photo)
        first, aspect = self._sized(proposer), fixed_aspect(job.facts, self._plan)

        def with_look(school: School) -> Model:
            look = replace(school.look(_LOOKS, per_frame), aspect=aspect)
            self._plan.choose("second look", f"{look.weight_bytes:,} bytes", "the largest within the budget")
            return replace(first, labels=labels, look=look, training={"plan": self._plan.entries})

        for build in builds_for(self._design):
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
        flipped, turned = find_likeness(self._shelf, len(facts.labels), self._rng(2))
        # A mirror turns each of a left and right pair into the other.
        pairs = {label.name: label.partners[0] for label in facts.labels if label.partners}
        both = set(pairs.values()) <= set(facts.names)
        in_mirror = tuple(facts.names.index(pairs.get(name, name) if both else name) for name in facts.names)
        alike = both if pairs else flipped > _MIRROR_LIKENESS
        reason = (
            "the labels include a left and right pair"
            if pairs
            else f"mirror images' likeness is {flipped:.2f}"
        )
        mirror = plan.choose("mirror", alike, reason, self._job.recipe.mirror)
        share = round(float(np.interp(turned, _TURNED_FROM, (0, _MOST_TURNED))), 2)
        turns = plan.choose("turned share", share, f"{turned:.0%} of turned objects pass for true ones")
        return Symmetry(in_mirror if mirror else None, turns)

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

    def _choose_views(self, candidates: int) -> Proposer:
        """Return the first stage that is most worth its time."""
        job, shelf = self._job, self._shelf
        photos = self._rng(5).permutation(np.unique(shelf.objects["photo"]))[:_JUDGED_PHOTOS]
        tried: list[tuple[float, Proposer]] = []
        for views in [job.recipe.views] if job.recipe.views else _VIEWS:
            proposer = self._proposer([None], views)
            proposer.raise_floors(shelf, candidates)
            found = propose(job.backend.scanner(proposer.model()), shelf, photos, candidates, job.threads)
            tried.append((reached(shelf, photos, found.poses), proposer))
            if tried[-1][0] > 1 - _VIEW_GAIN or job.should_stop() or job.room < _ROOM_FOR_VIEWS:
                break
        share, proposer = max(tried, key=lambda one: one[0] - _VIEW_GAIN * (len(one[1].tables) > 1))
        self._plan.choose("views", len(proposer.tables), f"their candidates reach {share:.0%} of the objects")
        return proposer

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
                look, labels = school.look(1, 1), (Label(""),) * len(job.facts.labels)
                models = [
                    replace(proposer.shifted(rng), labels=labels, look=look) for _ in range(_MINING_SCALES)
                ]
                found = mine(list(map(job.backend.scanner, models)), shelf, 2 * per_photo, rng, job.threads)
                teacher = Teacher(shelf, *found, self._symmetry, self._design.augment)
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
