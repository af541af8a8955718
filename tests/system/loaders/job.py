"""What the jobs of all frameworks have in common."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping

# The validation loss at each save. The best is neither the first nor the last, so no rule keeps it by chance.
LOSSES = {2: 0.9, 4: 0.2, 6: 0.5, 8: 0.7}
STEPS = list(LOSSES)
BEST_STEP = min(LOSSES, key=LOSSES.get)


def digest(tree):
    def plain(value):
        if isinstance(value, Mapping):
            return sorted((str(key), plain(member)) for key, member in value.items())
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return value.tolist() if hasattr(value, "tolist") else value

    return hashlib.sha256(repr(plain(tree)).encode()).hexdigest()


def state_of(step, **parts):
    """All that a resumed job must get back, in a form that can be compared."""
    return {"step": step} | {name: digest(part) for name, part in parts.items()}


class Job(ABC):
    has_separate_optimizer = False

    def __init__(self, recording):
        self.recording, self.run = recording, recording.run
        self.saved = {}

    def finish_save(self, state):
        self.saved[state["step"]] = state
        self.recording.mark_finished(state["step"])

    def looks_finished(self):
        """Whether the first save, as it is on disk now, has just the files of another kind of finished save."""
        return False

    def found_by_itself(self):
        """The save that the framework would choose, if it has a way to."""
        return self.newest()

    def load_weights(self, path):
        """Returns the digest of the weights alone. Only a job with a separate optimizer has to."""
        raise NotImplementedError

    def run_snippet(self, snippet, names):
        """Starts a new job with the manual's code, and returns its state. Only a job that the manual shows has to."""
        raise NotImplementedError

    @abstractmethod
    def train(self):
        """Saves at each of STEPS, and calls `finish_save` after each."""

    @abstractmethod
    def resume(self, path):
        """Starts a new job from the path, and returns its state. It writes nothing to the run."""

    @abstractmethod
    def load_best(self, path):
        """Starts a new job from the path, follows its pointer to the best save, and returns the weights' digest."""

    @abstractmethod
    def newest(self):
        """The last save of the finished job."""
