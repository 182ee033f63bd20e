! An ordinary ScaLAPACK program. Nothing in it names Inlay, which takes over its pdgemm when it is
! preloaded, or linked first. INLAY_LOG=1 shows that it did.
!
!     mpifort examples/drop_in.f90 -o drop_in -lscalapack-openmpi
!     mpirun -n 4 env INLAY_LOG=1 LD_PRELOAD=PREFIX/lib/libinlay_pblas.so ./drop_in
program drop_in
    implicit none
    integer, parameter :: n = 700, block = 64
    integer, external :: numroc, indxl2g
    integer :: rank, ranks, grid, p, q, my_p, my_q, rows, columns, layout(9), info, i, j
    double precision, allocatable :: a(:, :), b(:, :), c(:, :)

    ! The squarest p x q grid of all the ranks.
    call blacs_pinfo(rank, ranks)
    p = int(sqrt(real(ranks)))
    do while (mod(ranks, p) /= 0)
        p = p - 1
    end do
    call blacs_get(0, 0, grid)
    call blacs_gridinit(grid, 'Row', p, ranks / p)
    call blacs_gridinfo(grid, p, q, my_p, my_q)

    rows = numroc(n, block, my_p, 0, p)
    columns = numroc(n, block, my_q, 0, q)
    call descinit(layout, n, n, block, block, 0, 0, grid, max(rows, 1), info)
    allocate (a(rows, columns), b(rows, columns), c(rows, columns))

    ! A(i, j) = i and B(i, j) = j, so C(i, j) = n i j.
    do j = 1, columns
        do i = 1, rows
            a(i, j) = indxl2g(i, block, my_p, 0, p)
            b(i, j) = indxl2g(j, block, my_q, 0, q)
        end do
    end do
    call pdgemm('N', 'N', n, n, n, 1d0, a, 1, 1, layout, b, 1, 1, layout, 0d0, c, 1, 1, layout)
    if (.not. all(c == n * a * b)) error stop 'the product is wrong'

    call blacs_barrier(grid, 'All') ! so that all have checked
    if (rank == 0) print '(a, i0, a, i0, a)', 'the product is right on a ', p, ' x ', q, ' grid'
    call blacs_gridexit(grid)
    call blacs_exit(0)
end program
