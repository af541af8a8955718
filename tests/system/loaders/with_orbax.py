"""Orbax's CheckpointManager, with `best_fn`."""

import jax
import jax.numpy as jnp
import optax
import orbax.checkpoint as ocp
from loaders.job import LOSSES, STEPS, Job, digest, state_of

OPTIMIZER = optax.adam(0.01)


def first_tree():
    params = {"kernel": jnp.ones((8, 4))}
    return {"params": params, "opt_state": OPTIMIZER.init(params), "step": 0}


@jax.jit
def take_step(params, opt_state):
    gradients = jax.grad(lambda params: (params["kernel"] ** 2).sum())(params)
    updates, opt_state = OPTIMIZER.update(gradients, opt_state)
    return optax.apply_updates(params, updates), opt_state


def state_of_tree(tree):
    return state_of(tree["step"], weights=tree["params"], optimizer=tree["opt_state"])


class Orbax(Job):
    def save_args(self, tree):
        return ocp.args.StandardSave(tree)

    def restore(self, manager, step):
        return state_of_tree(manager.restore(step, args=ocp.args.StandardRestore(first_tree())))

    def manager(self):
        options = ocp.CheckpointManagerOptions(best_fn=lambda metrics: metrics["val_loss"], best_mode="min")
        return ocp.CheckpointManager(self.run, options=options)

    def train(self):
        tree = first_tree()
        with self.manager() as manager:
            for step in range(1, STEPS[-1] + 1):
                params, opt_state = take_step(tree["params"], tree["opt_state"])
                tree = {"params": params, "opt_state": opt_state, "step": step}
                if step in LOSSES:
                    manager.save(step, args=self.save_args(tree), metrics={"val_loss": LOSSES[step]})
                    manager.wait_until_finished()
                    self.finish_save(state_of_tree(tree))

    def resume(self, path):
        assert path.parent == self.run
        with self.manager() as manager:
            return self.restore(manager, int(path.name))

    def run_snippet(self, snippet, names):
        names = names | {"ocp": ocp, "state": first_tree()}
        exec(snippet, names)
        return state_of_tree(names["state"])

    def load_best(self, path):
        with self.manager() as manager:
            return self.restore(manager, manager.best_step())["weights"]

    def found_by_itself(self):
        with self.manager() as manager:
            return self.run / str(manager.latest_step())

    def newest(self):
        return self.run / str(STEPS[-1])


class OrbaxWithItems(Orbax):
    """The weights and the optimizer are items of their own."""

    has_separate_optimizer = True
    TREES = ("params", "opt_state")

    def save_args(self, tree):
        items = {name: ocp.args.StandardSave(tree[name]) for name in self.TREES}
        return ocp.args.Composite(**items, progress=ocp.args.JsonSave({"step": tree["step"]}))

    def restore(self, manager, step):
        items = {name: ocp.args.StandardRestore(first_tree()[name]) for name in self.TREES}
        restored = manager.restore(step, args=ocp.args.Composite(**items, progress=ocp.args.JsonRestore()))
        return state_of_tree({name: restored[name] for name in self.TREES} | restored["progress"])

    def load_weights(self, path):
        with self.manager() as manager:
            params = ocp.args.StandardRestore(first_tree()["params"])
            return digest(manager.restore(int(path.name), args=ocp.args.Composite(params=params))["params"])
