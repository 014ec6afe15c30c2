//! An unstable sort that leaves ties where NumPy's scalar `argsort` does.
//!
//! The reference links each gate to the nearest city, so among equally near ones the sort decides the map.
//! NumPy uses an introsort: median-of-three quicksort, insertion sort up to 16 items, heapsort when too deep.

pub(super) fn argsort(keys: &[u32]) -> Vec<usize> {
    let mut items: Vec<Item> = keys.iter().copied().zip(0..).collect();
    introsort(&mut items, 2 * keys.len().max(1).ilog2() as i32);
    items.into_iter().map(|(_, index)| index).collect()
}

/// A key and its original index.
type Item = (u32, usize);

fn introsort(mut items: &mut [Item], mut depth_left: i32) {
    if depth_left < 0 {
        return heapsort(items);
    }
    // NumPy goes on with the smaller side without looking at the depth again.
    while items.len() > 16 {
        let pivot = partition(items);
        let (below, above) = items.split_at_mut(pivot);
        let above = &mut above[1..];
        let (smaller, larger) = if below.len() < above.len() { (below, above) } else { (above, below) };
        depth_left -= 1;
        introsort(larger, depth_left);
        items = smaller;
    }
    items.sort_by_key(|item| item.0);
}

fn partition(items: &mut [Item]) -> usize {
    let last = items.len() - 1;
    let middle = last / 2;
    for (low, high) in [(0, middle), (middle, last), (0, middle)] {
        if items[high].0 < items[low].0 {
            items.swap(low, high);
        }
    }
    let pivot = items[middle].0;
    items.swap(middle, last - 1);
    let (mut low, mut high) = (0, last - 1);
    loop {
        low += 1;
        high -= 1;
        while items[low].0 < pivot {
            low += 1;
        }
        while pivot < items[high].0 {
            high -= 1;
        }
        if low >= high {
            items.swap(low, last - 1);
            return low;
        }
        items.swap(low, high);
    }
}

fn heapsort(items: &mut [Item]) {
    fn sink(heap: &mut [Item], mut parent: usize) {
        while let Some(left) = heap.get(2 * parent + 1) {
            let goes_right = heap.get(2 * parent + 2).is_some_and(|right| left.0 < right.0);
            let child = 2 * parent + 1 + usize::from(goes_right);
            if heap[parent].0 >= heap[child].0 {
                break;
            }
            heap.swap(parent, child);
            parent = child;
        }
    }
    for parent in (0..items.len() / 2).rev() {
        sink(items, parent);
    }
    for end in (1..items.len()).rev() {
        items.swap(0, end);
        sink(&mut items[..end], 0);
    }
}
