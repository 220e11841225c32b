"""Resetting and stepping an environment, while seeing what it shows beneath its wrappers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from drlexact.build.gym.wrappers import is_onlooker, layers
from drlexact.errors import InputError
from drlexact.model.recording import Appearance, parts_of

_OLD_API = "; wrap an environment of the old Gym API, as with Shimmy's GymV21CompatibilityV0"


class Observer:
    """Passes `reset` and `step` on to an environment.

    The observation of the bare environment is kept too, since it stays the same when a model and a
    learner use different observation wrappers.

    Attributes:
        appearance: What the latest call showed.
    """

    def __init__(self, env: Any) -> None:
        *wrappers, self._bare = layers(env)
        self._env = env
        self._wrappers = tuple(type(each).__name__ for each in wrappers if not is_onlooker(each))
        self.appearance: Appearance = {}

    def reset(self, **arguments: Any) -> tuple[Any, ...]:
        shape = "`reset` must take `seed` and `options`, and give Gymnasium's (observation, info)"
        try:
            with self._watching():
                answer = self._env.reset(**arguments)
        except TypeError as error:
            if "reset() got an unexpected keyword" not in str(error):
                raise
            raise InputError(shape, _OLD_API) from None
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)):
            raise InputError(shape, _OLD_API)
        self.appearance[self._wrappers] = parts_of(answer[0])
        return answer

    def step(self, action: Any) -> tuple[Any, ...]:
        with self._watching():
            answer = self._env.step(action)
        if not (isinstance(answer, tuple) and len(answer) == 5):
            raise InputError(
                "`step` must give Gymnasium's (observation, reward, terminated, truncated, info)",
                _OLD_API,
            )
        self.appearance[self._wrappers] = parts_of(answer[0])
        return answer

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """For the length of one call, note each observation that the bare environment gives."""
        self.appearance = {}
        if not self._wrappers:
            yield
            return
        own = vars(self._bare)
        shadowed = {name: own[name] for name in ("reset", "step") if name in own}
        own.update(reset=self._noting(self._bare.reset), step=self._noting(self._bare.step))
        try:
            yield
        finally:
            del own["reset"], own["step"]
            own.update(shadowed)

    def _noting(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def noting(*arguments: Any, **options: Any) -> Any:
            if isinstance(answer := method(*arguments, **options), tuple):
                self.appearance[()] = parts_of(answer[0])
            return answer

        return noting
