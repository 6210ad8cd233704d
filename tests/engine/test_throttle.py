import threading

from eval_regression.engine.spending import Throttle


def test_a_rate_limit_halves_the_trials_at_once_until_successes_win_them_back():
    throttle, entered = Throttle(2), threading.Event()

    def second_trial():
        with throttle.turn():
            entered.set()

    with throttle.turn():
        throttle.back_off(0)
        threading.Thread(target=second_trial).start()
        assert not entered.wait(0.1)
        throttle.succeeded()
        assert entered.wait(10)
