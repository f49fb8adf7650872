"""torch.compile of a function that has a constant tensor in it. The program writes no file."""

import torch


@torch.compile
def weigh(x):
    return x * torch.tensor([[1.0, 2.0], [3.0, 4.0]])


assert weigh(torch.ones(2, 2)).tolist() == [[1, 2], [3, 4]]
