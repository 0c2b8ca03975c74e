# Builds on greeter's mealkit, so it does not wait for greeter's final image.
parent: greeter
